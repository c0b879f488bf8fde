import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from odgbench import Batch, Images, Pool
from support.runs import build

CPU = torch.device("cpu")


class Numbered(Images):
    def __init__(self, count, seed):
        super().__init__(CPU, flip=False, order=(seed, 0))
        self.labels = np.arange(count)

    def _read(self, indices):
        raise NotImplementedError


@given(st.integers(1, 30), st.integers(1, 50), st.integers(0, 5))
def test_batches_are_full_and_each_epoch_holds_each_image_once(count, size, seed):
    batches = [Numbered(count, seed).shuffled(step, size)[0] for step in range(count)]
    epochs = np.concatenate(batches).reshape(size, count)
    assert (np.sort(epochs) == np.arange(count)).all()


@pytest.mark.parametrize("flip", [True, False])
def test_flipping_is_the_only_augmentation(tree, flip):
    source = build(tree, "erm", f"flip={flip}").source
    everything = np.arange(len(source))
    plain, augmented = source.plain(everything).images, source.augmented(everything).images
    same, mirrored = ((augmented == each).flatten(1).all(1) for each in (plain, plain.flip(3)))
    assert (same | mirrored).all()
    assert same.any()
    assert mirrored.any() == flip
    assert plain.is_contiguous(memory_format=torch.channels_last)


def test_a_pool_keeps_small_changes_and_recovers_only_its_sound_rows(tmp_path):
    def pool():
        return Pool(tmp_path / "pool", 4, CPU, flip=False, order=(0, 2))

    images = 0.5 + torch.arange(6).view(6, 1, 1, 1).expand(6, 3, 4, 4) / 1024
    first = pool()
    for part in (slice(0, 3), slice(3, 6)):
        first.extend(3, lambda part=part: Batch(images[part], torch.arange(6)[part]))
    assert torch.equal(first.plain(np.arange(6)).images, images)

    damaged = bytearray((tmp_path / "pool").read_bytes())
    damaged[-1] ^= 1
    (tmp_path / "pool").write_bytes(damaged)
    second = pool()
    assert second.recover() == 5
    second.extend(3, lambda: pytest.fail("rows that are on disk were made again"))
    second.extend(3, lambda: Batch(images[3:], torch.arange(3, 6)))
    assert torch.equal(second.plain(np.arange(6)).images, images)
    assert list(second.labels) == list(range(6))
