"""ADA, MEADA and CrossMatch."""

import numpy as np
import pytest
import torch

import odgbench
from odgbench import Outputs, UsageError
from odgbench.methods import crossmatch
from odgbench.methods.ascent import Ascent
from support.runs import RESNET, build, plan, quick_run, scores_in, stored

P, Q = torch.tensor([[0.7, 0.2, 0.1]]), torch.tensor([[0.8, 0.4, 0.1]])
LABEL = torch.tensor([0])


def test_crossmatch_losses():
    found = [
        crossmatch.ova_loss(Q.logit(), LABEL),
        crossmatch.entropy_loss(Q.logit()),
        crossmatch.consistency_loss(Q.logit(), P.log()),
        crossmatch.unknown_objective(Q.logit(), LABEL),
    ]
    expected = [0.733969, 1.498497, 0.1, -0.393043]
    assert [each.item() for each in found] == pytest.approx(expected, abs=1e-5)


def test_untrained_heads_do_not_shrink_a_resnets_features(tree, small_resnet):
    def pull_to_zero(*settings):
        method = build(tree, "erm+cm", *settings, backbone=small_resnet)
        scale = torch.tensor(10.0, requires_grad=True)
        features = scale * torch.randn(64, method.backbone.width)
        odds = method.log_odds(Outputs(features, method.head(features)))
        crossmatch.ova_loss(odds, torch.arange(64) % method.classes).backward()
        return scale.grad

    assert pull_to_zero() == 0 < pull_to_zero("zero_heads=false")


@pytest.mark.parametrize(
    ("method", "setting", "twin"),
    [("meada", "entropy_weight=0", "ada"), ("ada", "rounds=0", "erm")],
)
def test_a_method_with_its_part_switched_off_is_its_base(tree, tmp_path, method, setting, twin):
    def scores(name, **options):
        results = tmp_path / f"{name}{len(options)}"
        quick_run(tree, method=name, results=results, **options)
        return sorted(scores_in(results).values())

    assert scores(method, set=setting) == scores(twin) != scores(method)


def test_meada_keeps_its_entropy_weight_under_crossmatch(tree):
    weights = [
        plan(tree, name)[0].spec.settings["entropy_weight"] for name in ("ada+cm", "meada+cm")
    ]
    assert weights == [0, 10]


@pytest.mark.parametrize("name", ["ada", "meada", "erm+cm"])
def test_the_ascent_raises_its_objective_and_leaves_the_network_alone(tree, name):
    method = build(tree, name, "ascent_steps=5").train()
    method.backbone.late.append(torch.nn.BatchNorm1d(1024))
    method.loss(method.batch(0)).backward()

    def state():
        gradients = [each.grad for each in method.parameters()]
        return [each.clone() for each in [*method.state_dict().values(), *gradients]]

    before = state()
    method.before_step(method.round_steps[0])
    assert all(map(torch.equal, before, state()))
    assert method.training
    assert all(each.requires_grad for each in method.parameters())
    (gain,) = [value for key, value in method.diagnostics.items() if key.endswith("gain")]
    assert gain > 0
    images = max(method.pools, key=len).plain(np.arange(8)).images
    assert 0 <= images.min() < images.max() <= 1


def test_an_images_step_does_not_depend_on_the_size_of_its_batch(tree):
    method = build(tree, "ada", "ascent_lr=1000")
    ascent = Ascent(method, method.settings, method.hardness, method.plain_step)
    alone, among = (ascent(method.source.plain(np.arange(n))).images[0] for n in (1, 8))
    moved = (alone - method.source.plain(np.arange(1)).images[0]).abs().max()
    assert (alone - among).abs().max() < moved / 20


@pytest.mark.parametrize(
    ("name", "sizes"), [("ada", [63]), ("erm+cm", [0, 42]), ("meada+cm", [63, 42])]
)
def test_the_labelled_pool_doubles_and_the_unknown_pool_grows_by_the_source(tree, name, sizes):
    method = build(tree, name, "round_images=none", "ascent_steps=1", "image_size=16")
    for step in range(method.total_steps):
        method.before_step(step)
    assert (len(method.source), [len(pool) for pool in method.pools]) == (21, sizes)


def test_rounds_that_would_never_happen_are_refused(tree):
    with pytest.raises(UsageError, match="steps 100, 200, 300, which do not all fit into 250"):
        plan(tree, "ada", "steps=250", budget="paper")


def test_synthetic_unknowns_are_rejected_more_often_than_source_images():
    short = {"steps": 250, "lr": 1e-4, "round_gap": 0.3, "round_images": 128, "ascent_steps": 20}
    odgbench.run("crossmatch", "toydigits", seeds=0, set=short, precision="fp32")
    found = stored().done[0].diagnostics
    assert found["unknown_rejected_share"] > found["source_rejected_share"] + 0.2
    assert found["unknown_max_q"] < 0.5


def test_on_a_resnet_the_ascent_prefers_no_class_to_another_class(tree, small_resnet, monkeypatch):
    def preferred(*settings):
        method = build(tree, "erm+cm", *settings, backbone=small_resnet)
        odds = torch.tensor([[-3.0, -3, -3], [-30, 3, -3]])
        monkeypatch.setattr(method, "log_odds", lambda _: odds)
        return ["none", "another"][method.strangeness(None, LABEL.repeat(2)).argmax()]

    assert (preferred(), preferred("unknown_goal=not_own_class")) == ("none", "another")


@pytest.mark.usefixtures("imagenet_resnet")
def test_a_pretrained_network_goes_on_rejecting_its_synthetic_unknowns():
    short = {"steps": 60, "image_size": 32, "round_gap": 0.35, "round_images": 64}
    odgbench.run("crossmatch", "toydigits", seeds=0, set=short, precision="fp32", backbone=RESNET)
    found = stored().done[0].diagnostics
    assert found["unknown_rejected_share"] > found["source_rejected_share"] + 0.6
