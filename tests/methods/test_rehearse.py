import pytest
import timm
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from odgbench.methods.rehearse.prototypes import lead, rehearsed_threshold
from odgbench.methods.rehearse.styles import STYLES, restyle
from odgbench.methods.rehearse.unknowns import invent
from odgbench.testing import check_method
from support.runs import RESNET, build, plan, quick_run

EVERY_STYLE = list(dict.fromkeys(style for styles in STYLES.values() for style in styles))


@pytest.mark.parametrize("name", ["rehearse", "rehearse:no_tuning", "rehearse:no_twin"])
def test_prototypes_keep_the_contract(small_resnet, name):
    check_method(name, backbone=small_resnet, set={"twin_size": 48})


@pytest.mark.parametrize("style", EVERY_STYLE)
@settings(max_examples=8)
@given(side=st.integers(16, 41), seed=st.integers(0, 99))
def test_a_style_changes_each_image_without_looking_at_the_others(style, side, seed):
    torch.manual_seed(seed)
    images = torch.rand(3, 3, side, side)
    images[0, :, : side // 2] = images[0, :, :, :2] = 1
    blank_company = torch.cat(
        [images[:1], torch.zeros(1, 3, side, side), torch.ones_like(images[:1])]
    )
    results = []
    for batch in (images, blank_company):
        torch.manual_seed(seed)
        results.append(restyle(batch, {style: 1}))
        assert 0 <= results[-1].min() <= results[-1].max() <= 1
    assert not torch.equal(results[0][0], images[0])
    torch.testing.assert_close(results[0][0], results[1][0])


def test_no_restyling_leaves_images_alone():
    images = torch.rand(8, 3, 16, 16)
    assert torch.equal(restyle(images, STYLES["photos"], 0), images)


@pytest.mark.parametrize("mirror", [True, False])
def test_unknowns_are_never_an_image_that_training_calls_known(mirror):
    torch.manual_seed(0)
    first, other = torch.rand(2, 200, 3, 16, 16)
    made = invent(first, other, mirror=mirror)

    def matches(images):
        return (made == images).flatten(1).all(1).any()

    assert not matches(first)
    assert not matches(other)
    assert matches(first.flip(3)) == mirror


@given(st.integers(2, 9), st.floats(-1, 1))
def test_a_shift_of_all_similarities_moves_no_score(classes, shift):
    similarities = torch.rand(5, classes, generator=torch.Generator().manual_seed(classes))
    torch.testing.assert_close(lead(similarities + shift), lead(similarities))


@pytest.mark.parametrize(
    ("similarities", "expected"),
    [([[0.9, 0.3, 0.1], [0.2, 0.8, 0.2]], 0.1 + 0.55 / 4), ([[0.9, 0.1], [0.3, 0.7]], 0.6 / 4)],
)
def test_the_threshold_lies_between_rehearsed_unknowns_and_knowns(similarities, expected):
    found = rehearsed_threshold(torch.tensor(similarities), torch.tensor([0, 1]), 0.25)
    assert float(found) == pytest.approx(expected)


def test_the_twin_is_imagenets_classifier_at_its_own_size(tree, imagenet_resnet):
    method = build(tree, "rehearse", "image_size=32", "lr=0.1", backbone=RESNET).train()
    optimizer, images = method.optimizer(), method.source.draw(0, 2).images
    method.before_step(0)
    method.loss(method.batch(0)).backward()
    optimizer.step()
    normalised = (images - method.backbone.mean) / method.backbone.std
    enlarged = torch.nn.functional.interpolate(normalised, 224, mode="bicubic")
    expected = timm.create_model(RESNET, pretrained=True).eval()(enlarged)
    torch.testing.assert_close(method.twin(images), expected, atol=1e-3, rtol=1e-3)


def test_other_backbones_than_resnets_are_frozen(tree, tmp_path):
    torch.save(timm.create_model("test_vit").state_dict(), file := tmp_path / "vit.pth")
    (run,) = plan(tree, "rehearse", backbone=f"test_vit:{file}")
    assert run.spec.settings["freeze_backbone"]
    assert run.image_passes == run.spec.settings["batch_size"]


def test_the_twins_weights_are_fetched_before_any_job_starts(
    tree, small_resnet, empty_cache, monkeypatch
):
    monkeypatch.setattr("odgbench.sweep.runner._carry_out", lambda *arguments: None)
    quick_run(tree, method="rehearse", backbone=small_resnet)
    assert len(list(empty_cache.glob("backbones/*-head.safetensors"))) == 1
