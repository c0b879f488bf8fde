"""Every registered method, by being registered."""

import pytest
import torch

import odgbench
from odgbench.engine.plugins import find_method
from odgbench.registry import METHODS
from odgbench.testing import check_method
from support.runs import build, quick_run
from support.trees import make_tree

NAMES = METHODS.names()
VARIANTS = [
    f"{name}:{variant}"
    for name in NAMES
    for variant in find_method(name).load().variants
    if not variant.startswith("margin_")
]
SMALL = "image_size=16"


@pytest.mark.parametrize("name", NAMES + [each for each in VARIANTS if ":no_" not in each])
def test_runs_repeats_resumes_and_does_not_leak(name):
    small = {"image_size": 16} | ({"patch_size": 5} if "patch" in name else {})
    check_method(name, set=small)


def test_every_variant_changes_the_settings_in_its_own_way():
    for name in NAMES:
        method = find_method(name).load()
        resolved = [method.Settings.resolve([], each) for each in [{}, *method.variants.values()]]
        assert len(set(resolved)) == len(resolved)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("per_class", "known", "batch_size"),
    [
        pytest.param(
            {"cat": 1, "dog": 2, "fox": 4, "owl": 3}, "cat,dog,fox", 16, id="tiny-classes"
        ),
        # 33 training images leave one over, in training, ascent and scoring alike.
        pytest.param({"cat": 17, "dog": 18, "fox": 1, "owl": 1}, "cat,dog", 4, id="one-over"),
    ],
)
def test_edges_train(tmp_path, name, per_class, known, batch_size):
    tree = make_tree(tmp_path / "edge", domains=("a", "b"), per_class=per_class)
    settings = [SMALL, f"batch_size={batch_size}"]
    if "round_images" in find_method(name).load().Settings.model_fields:
        settings.append("round_images=none")
    (record,) = quick_run(tree, method=name, known=known, set=settings)
    assert all(0 <= value <= 100.001 for value in record.targets["b"].metrics.values())
    assert len({loss for _, loss in record.loss_curve}) > 1


@pytest.mark.parametrize("name", NAMES)
def test_logits_scaled_by_100_stay_finite(tree, name):
    method = build(tree, name, SMALL, "batch_size=4").train()
    for layer in [each for each in method.children() if isinstance(each, torch.nn.Linear)]:
        layer.register_forward_hook(lambda _, __, logits: 100 * logits / logits.detach().std())
    for step in range(3):
        method.before_step(step)
    loss = method.loss(method.batch(3))
    loss.backward()
    gradients = [each.grad for each in method.parameters() if each.grad is not None]
    assert all(each.isfinite().all() for each in [loss, *gradients])
    if not method.reuses:
        assert method.score(method.infer(method.source)).isfinite().all()


@pytest.mark.parametrize("known", ["cat", 1])
def test_one_known_class_is_refused(tree, known):
    with pytest.raises(odgbench.UsageError, match="two known classes"):
        quick_run(tree, known=known)


@pytest.mark.parametrize("name", NAMES)
def test_only_a_method_that_declares_it_gets_target_images_and_never_their_labels(tree, name):
    method = build(tree, name, SMALL)
    target = method.context.target
    assert (target is not None) == method.needs_target
    assert target is None or set(target.labels) == {-1}
