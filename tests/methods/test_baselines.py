"""ERM, OpenMax, OSDAP and OneRing-S."""

import math

import numpy as np
import pytest
import torch

from odgbench import Outputs
from odgbench.methods import onering, openmax, osdap
from support.runs import build, quick_run, store_at

TAIL = np.array([0.2, 0.3, 0.4, 0.6, 0.9])


def test_erm_rejects_above_half_the_greatest_entropy(tree):
    method = build(tree)
    scores = method.score(Outputs(torch.empty(0), torch.tensor([[0.0, 0, 0], [50, 0, 0]])))
    assert scores.tolist() == pytest.approx([-math.log(3), 0], abs=1e-6)
    assert method.threshold() == pytest.approx(-math.log(3) / 2)


def test_openmax_values():
    fit = torch.tensor(openmax.fit_tail(TAIL))
    assert fit.tolist() == pytest.approx([0.61071, 0.25517], abs=1e-4)
    weights = openmax.tail_cdf(torch.tensor([0.1, 0.3, 0.5, 0.7, 1.0]), *fit)
    assert weights.tolist() == pytest.approx(
        [0.12640, 0.25616, 0.47692, 0.75805, 0.98993], abs=1e-4
    )
    revised = openmax.revise(torch.tensor([[3.0, 1, -1]]), weights[None, [3, 4, 4]], 2)[0]
    assert revised.tolist() == pytest.approx([0.72587, 0.50504, -1, 2.76909], abs=1e-4)
    expected = [0.10314, 0.08270, 0.01836, 0.79579]
    assert revised.softmax(0).tolist() == pytest.approx(expected, abs=1e-4)


def test_an_openmax_tail_without_spread_is_a_step():
    fit = torch.tensor(openmax.fit_tail(np.array([0.5, 0.5])))
    assert openmax.tail_cdf(torch.tensor([0.4, 0.5, 0.501]), *fit).tolist() == [0, 0, 1]


@pytest.mark.parametrize("scale", [1, 100])
def test_openmax_rejects_what_lies_far_from_every_class(tree, scale):
    method = build(tree)
    method = openmax.OpenMax(method.context)
    method.settings = openmax.OpenMax.Settings(tail=1000)
    centres = torch.eye(3)[method.source.labels] * 10
    method.infer = lambda images: Outputs(centres, scale * (centres + torch.randn(21, 3) / 2))
    method.fit()
    probes = Outputs(torch.empty(0), scale * torch.tensor([[0.0, 10, 0], [9, 8, 7]]))
    assert (method.score(probes) >= method.threshold()).tolist() == [True, False]
    assert method.classify(probes)[0] == 1


def test_osdap_loss_and_reversal():
    logits = torch.tensor([[0.2, 0.3, 0.5]]).log()
    assert osdap.boundary_loss(logits, 0.5).item() == pytest.approx(math.log(2))
    features = torch.randn(4, requires_grad=True)
    reversed_ = osdap.reverse_gradient(features, 0.5)
    reversed_.sum().backward()
    assert torch.equal(reversed_, features)
    assert features.grad.tolist() == [-0.5] * 4


def test_osdap_trains_one_marked_model_per_target(tree):
    (record,) = quick_run(tree, method="osdap")
    validation = store_at().arrays(record).validation
    assert record.spec.sees_targets
    assert not np.array_equal(validation["b"].scores, validation["c"].scores)


def test_osdaps_features_stay_bounded(tree):
    method = build(tree, "osdap").train()
    batch = method.batch(0)
    before = method.loss(batch).item()
    with torch.no_grad():
        for parameter in method.backbone.late[-2].parameters():
            parameter *= 1000
    assert method.loss(batch).item() == pytest.approx(before, abs=0.5)


def test_onering_loss():
    loss = onering.ring_loss(torch.tensor([[2.0, 0, 1]]), torch.tensor([0]))
    assert loss.item() == pytest.approx(0.720868, abs=1e-5)


def test_onering_balances_classes_and_keeps_unit_rows(tree):
    method = build(tree, "onering", "batch_size=9")
    assert method.batch(1).labels.bincount().tolist() == [3, 3, 3]
    method.head.weight.data *= 3
    method.after_step(0)
    assert method.head.weight.norm(dim=1).tolist() == pytest.approx([1] * 4)


def test_onering_makes_unknown_the_runner_up(tree):
    (record,) = quick_run(tree, method="onering", set=["steps=60", "lr=1e-3", "image_size=16"])
    assert record.diagnostics["unknown_runner_up_share"] == 1
