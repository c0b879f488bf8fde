import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from odgbench import UsageError
from odgbench.methods.sodgnet.comparators import swap_amplitudes
from odgbench.methods.sodgnet.losses import classification_loss, discrimination_loss, margin_loss
from odgbench.methods.sodgnet.open_samples import open_images
from odgbench.methods.sodgnet.settings import SODGSettings
from odgbench.methods.sodgnet.style import restyle, style_of
from odgbench.methods.sodgnet.triplets import Partners
from support.runs import build, plan, quick_run


def test_discrimination_loss():
    closed, open_ = torch.tensor([[[0.6, 0.1, 0.3]], [[0.1, 0.2, 0.7]]]).log()
    assert discrimination_loss(closed, open_).item() == pytest.approx(0.501819, abs=1e-5)


def test_margin_loss():
    mu, sigma = torch.tensor([[[1.0], [4.0]], [[1.0], [2.5]]])
    assert margin_loss(mu, sigma, (1.5, 3.5, 0.1, 2)).item() == pytest.approx(1.5)


def test_classification_loss_is_cross_entropy_over_all_rows():
    logits, labels = torch.randn(5, 3), torch.tensor([0, 1, 0, 2, 2])
    expected = torch.nn.functional.cross_entropy(logits, labels, torch.tensor([1, 1, 3.0]))
    torch.testing.assert_close(classification_loss(logits[:3], labels[:3], logits[3:], 3), expected)


@given(st.integers(0, 100))
def test_restyling_gives_the_new_style_and_an_own_style_changes_nothing(seed):
    maps, donor = torch.randn(2, 3, 4, 6, 6, generator=torch.Generator().manual_seed(seed))
    own, new = style_of(maps), style_of(3 * donor + 1)
    torch.testing.assert_close(restyle(maps, own, own), maps, atol=1e-4, rtol=0)
    torch.testing.assert_close(style_of(restyle(maps, own, new)), new, atol=1e-4, rtol=0)


@given(st.lists(st.integers(0, 4), max_size=30), st.integers(0, 9))
def test_partners(labels, seed):
    labels = np.unique([*labels, 0, 1], return_inverse=True)[1]
    images = np.arange(len(labels))
    same, other = Partners(labels, seed).of(images, images % 2)
    assert (labels[same] == labels).all()
    assert (labels[other] != labels).all()
    assert ((same == images) == (np.bincount(labels)[labels] == 1)).all()


def test_partners_are_redrawn_every_five_epochs(tree):
    method = build(tree, "sodgnet", "flip=false", "batch_size=21")
    assert len(method.source) == 21
    thirds = [
        sorted(method.batch(epoch).other.images.sum((1, 2, 3)).tolist()) for epoch in range(6)
    ]
    assert thirds[0] == thirds[4] != thirds[5]


def test_the_loss_reaches_every_part(tree):
    method = build(tree, "sodgnet:literal").train()
    method.before_step(0)
    method.loss(method.batch(0)).backward()
    assert all(each.grad is not None and each.grad.any() for each in method.parameters())


def test_ablations_drop_exactly_their_terms(tree):
    def loss(variant):
        method = build(tree, f"sodgnet:{variant}", "mu_low=50", "mu_high=60").train()
        return method.loss(method.batch(0)).item()

    full, no_disc, no_sm, neither = map(loss, ["full", "no_disc", "no_sm", "no_disc_no_sm"])
    assert full - no_disc == pytest.approx(no_sm - neither, abs=1e-3)
    assert no_sm - neither > 1  # an untrained head has nearly the greatest entropy, ln 4
    assert full - no_sm > 80


def test_styles_enter_their_bands_and_open_samples_part_from_closed_ones(tree):
    (record,) = quick_run(tree, method="sodgnet", set=["steps=400", "image_size=16"])
    found = record.diagnostics
    assert min(found["mu_in_band_share"], found["sigma_in_band_share"]) > 0.8
    assert found["sigma_zero_share"] < 0.1
    assert found["open_rejected_share"] > 0.8 > 0.2 > found["closed_rejected_share"]
    assert min(found[f"cos_dist_{of}"] for of in ("mu", "sigma", "open", "open_all_pairs")) > 0


@pytest.mark.parametrize(
    ("kind", "share"), [("half_join", 0.5), ("pixel_mean", 0.5), ("patch", 900 / 128**2)]
)
def test_open_images_take_the_stated_share_of_the_other_image(kind, share):
    first = torch.zeros(8, 3, 128, 128)
    built = open_images(first, first + 1, SODGSettings(open_samples=kind))
    assert built.mean((1, 2, 3)).tolist() == pytest.approx([share] * 8)
    assert kind != "half_join" or not built[..., :64].any()


def test_a_patch_that_does_not_fit_is_refused(tree):
    with pytest.raises(UsageError, match="30-pixel patch does not fit a 28-pixel image"):
        plan(tree, "sodgnet:open_patch")


def test_fourier_transfer_swaps_only_the_lowest_amplitudes():
    image, donor = 0.4 + 0.2 * torch.rand(2, 1, 3, 28, 28)
    found, own, given = (
        torch.fft.fft2(each).abs() for each in (swap_amplitudes(image, donor), image, donor)
    )
    low = torch.tensor([0, 1, 27])
    own[..., low[:, None], low] = given[..., low[:, None], low]
    torch.testing.assert_close(found, own, atol=1e-3, rtol=1e-3)
