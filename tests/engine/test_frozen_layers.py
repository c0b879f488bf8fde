"""Folding and memos may save work, but must give what the plain layers would."""

import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from odgbench import Backbone, UsageError
from odgbench.engine.memo import Memo, in_even_chunks
from odgbench.engine.small_maps import WideConv2d, use_matrix_products
from support.runs import build, quick_run, scores_in

FROZEN = ["image_size=32", "freeze_backbone=true", "flip=false"]


def plain(backbone, images):
    return backbone.late(backbone.early((images - backbone.mean) / backbone.std))


def assert_plain(backbone, images):
    torch.testing.assert_close(backbone(images), plain(backbone, images), atol=1e-4, rtol=1e-3)


@pytest.fixture
def method(tree, small_resnet):
    return build(tree, "erm", "image_size=32", "lr=0.1", backbone=small_resnet).train()


@pytest.fixture
def computed(monkeypatch):
    """The size of each batch that the later layers are run on."""
    sizes, rest = [], Backbone.rest
    monkeypatch.setattr(Backbone, "rest", lambda b, maps: sizes.append(len(maps)) or rest(b, maps))
    return sizes


@given(st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=12), max_size=4))
def test_a_memo_computes_each_image_once(batches):
    images, memo, seen = torch.arange(120.0).view(10, 3, 2, 2), Memo(), []

    def compute(batch):
        seen.extend(batch[:, 0, 0, 0].tolist())
        return in_even_chunks(torch.sqrt, 4, batch)

    for indices in batches:
        assert torch.equal(memo(compute, images[indices]), images[indices].sqrt())
    assert len(seen) == len({index for batch in batches for index in batch})


def test_folded_layers_follow_training(method):
    optimizer, images = method.optimizer(), method.source.draw(0, 5).images
    for step in range(3):
        optimizer.zero_grad()
        loss = method.loss(method.batch(step))
        with method.frozen():
            assert_plain(method.backbone, images)
        loss.backward()
        optimizer.step()
        with method.frozen():
            assert_plain(method.backbone, images)
        assert_plain(method.backbone, images)


def test_input_gradients_pass_through_folded_layers(method):
    images = method.source.draw(0, 3).images.requires_grad_()
    with method.frozen():
        outputs = method.backbone(images), plain(method.backbone, images)
        ours, theirs = (torch.autograd.grad(each.sum(), images)[0] for each in outputs)
    assert theirs.abs().max() > 0
    torch.testing.assert_close(ours, theirs, atol=1e-3 * theirs.abs().max(), rtol=0)


@pytest.mark.parametrize("settings", [["image_size=32"], FROZEN])
@pytest.mark.parametrize(
    "change",
    [
        lambda early: early[1].bias.detach().add_(1),
        lambda early: early[1].weight.data.mul_(0.5),
        lambda early: early.append(torch.nn.Tanh()),
        lambda early: early[1].register_forward_hook(lambda _, __, maps: 2 * maps),
    ],
)
def test_a_method_may_alter_frozen_layers(tree, small_resnet, settings, change):
    method = build(tree, "erm", *settings, backbone=small_resnet).train()
    images = method.source.draw(0, 3).images
    before = method.backbone(images)
    change(method.backbone.early)
    assert_plain(method.backbone, images)
    assert not torch.allclose(before, method.backbone(images), atol=1e-3)


def test_a_moving_average_of_the_backbone_moves(method):
    images = method.source.draw(0, 3).images
    method.backbone(images)
    teacher = copy.deepcopy(method.backbone).requires_grad_(False)
    before = teacher(images)
    for parameter in teacher.parameters():
        parameter.data.mul_(0.5)
    assert_plain(teacher, images)
    assert not torch.allclose(before, teacher(images), atol=1e-3)


@pytest.mark.parametrize("settings", [["image_size=32"], FROZEN])
def test_a_batch_may_be_empty(tree, small_resnet, settings):
    backbone = build(tree, "erm", *settings, backbone=small_resnet).train().backbone
    assert backbone(torch.empty(0, 3, 32, 32)).shape == (0, backbone.width)


def test_frozen_features_are_shared_by_seeds_and_methods(
    tree, tmp_path, small_resnet, empty_cache, computed
):
    options = {"backbone": small_resnet, "set": FROZEN, "score": "knn"}
    quick_run(tree, **options)
    assert computed
    computed.clear()
    later = {"method": "erm,onering", "seeds": (1, 2)}
    quick_run(tree, **options, **later, results=tmp_path / "warm")
    assert not computed
    for file in (empty_cache / "features").rglob("*.safetensors"):
        file.write_bytes(file.read_bytes()[:-4] + b"oops")
    quick_run(tree, **options, **later, results=tmp_path / "cold", rerun=True)
    assert computed
    assert scores_in(tmp_path / "warm") == scores_in(tmp_path / "cold")


def test_freezing_is_refused_where_it_makes_no_sense(tree, small_resnet):
    with pytest.raises(UsageError, match="random weights"):
        quick_run(tree, set=FROZEN)
    with pytest.raises(UsageError, match="cannot be frozen"):
        quick_run(tree, method="osdap", backbone=small_resnet, set=FROZEN)


@pytest.mark.parametrize("shape", [(2, 512, 4, 4), (3, 512, 1, 1), (1, 512, 2, 5)])
def test_matrix_products_equal_the_convolution(shape):
    torch.manual_seed(0)
    conv, maps = torch.nn.Conv2d(512, 8, 3, padding=1), torch.randn(shape, requires_grad=True)

    def outputs_and_gradients(outputs):
        return outputs.float(), *torch.autograd.grad(outputs.square().sum(), [maps, conv.weight])

    expected = outputs_and_gradients(conv(maps))
    use_matrix_products(conv)
    assert isinstance(conv, WideConv2d)
    with torch.autocast("cpu", torch.bfloat16):
        outputs = conv(maps.bfloat16())
    for ours, theirs in zip(outputs_and_gradients(outputs), expected, strict=True):
        torch.testing.assert_close(ours, theirs, atol=0.02 * theirs.abs().max().item(), rtol=0)
