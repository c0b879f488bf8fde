from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from odgbench.data.split import split_source
from odgbench.data.task import ImageSet
from odgbench.spec import DomainSpec

seeds = st.integers(0, 2**40)


def source(labels, groups=None):
    rows = np.arange(len(labels))
    spec = DomainSpec(name="a", fingerprint="", images=len(labels))
    return ImageSet(
        spec, np.array(labels), rows if groups is None else np.array(groups), Path(), rows
    )


@given(st.lists(st.integers(1, 60), min_size=1, max_size=5), seeds)
def test_a_tenth_of_each_class_is_held_out(sizes, seed):
    images = source(np.repeat(np.arange(len(sizes)), sizes))
    held = np.bincount(images.labels[split_source(images, seed)[1]], minlength=len(sizes))
    assert held.tolist() == [max(1, size // 10) if size > 1 else 0 for size in sizes]


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 25)), min_size=1, max_size=60), seeds)
def test_duplicates_stay_together_and_every_class_trains(pairs, seed):
    images = source(*zip(*pairs, strict=True))
    train, validation = split_source(images, seed)
    assert train.dtype == validation.dtype == np.int64
    assert sorted([*train, *validation]) == list(range(len(pairs)))
    assert (train.tolist(), validation.tolist()) == (sorted(train), sorted(validation))
    assert not set(images.groups[train]) & set(images.groups[validation])
    assert set(images.labels[train]) == set(images.labels)
    assert bool(len(validation)) == bool(len(split_source(images, 0)[1]))


def test_the_seed_changes_the_images_but_not_their_number():
    images = source([0] * 50, [*range(40), *range(10)])
    splits = [tuple(split_source(images, seed)[1]) for seed in range(20)]
    assert {len(split) for split in splits} == {5}
    assert len(set(splits)) == 20


def test_the_draw_is_pinned():
    assert split_source(source([0, 1] * 20), 0)[1].tolist() == [2, 3, 11, 20]
