import pytest
import timm
import torch

from odgbench import UsageError
from odgbench.engine.pretrained import find_backbone, weights_file
from support.runs import RESNET, build, quick_run


def test_resnet_is_timms_at_the_protocols_size(tree, imagenet_resnet):
    method = build(tree, backbone=RESNET).eval()
    images = method.source.draw(0, 2).images
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    assert images.shape == (2, 3, 128, 128)
    assert sum(p.numel() for p in method.backbone.parameters()) == 11_176_512
    expected = imagenet_resnet((images - mean) / std)
    torch.testing.assert_close(method.backbone(images), expected, atol=1e-4, rtol=1e-4)


def test_sodgnet_has_the_papers_parameter_count(tree, imagenet_resnet):
    method = build(tree, "sodgnet", backbone=RESNET)
    parts = (method.styler, method.mixer, method)
    counts = [sum(p.numel() for p in part.parameters()) for part in parts]
    seven_more_classes = 7 * 513
    assert counts == [74_048, 788_480, 12_044_683 - seven_more_classes]


@pytest.mark.parametrize("frozen", [True, False])
def test_batch_norm_statistics_follow_the_setting(tree, imagenet_resnet, frozen):
    method = build(tree, "erm", f"freeze_bn={frozen}", "image_size=32", backbone=RESNET).train()
    before = [buffer.clone() for buffer in method.buffers()]
    method.loss(method.batch(0))
    assert all(map(torch.equal, before, method.buffers())) == frozen


@pytest.mark.parametrize(("size", "flattened"), [(28, 2048), (32, 3200)])
def test_lenet_shapes(tree, size, flattened):
    backbone = build(tree, "erm", f"image_size={size}").backbone
    assert (backbone.stem_width, backbone.late[4].in_features, backbone.width) == (
        64,
        flattened,
        1024,
    )


def test_damaged_weights_are_fetched_again(imagenet_resnet, empty_cache):
    file = weights_file(find_backbone(RESNET))
    sound = file.read_bytes()
    file.write_bytes(sound[:-4] + b"oops")
    assert weights_file(find_backbone(RESNET)).read_bytes()[-1000:] == sound[-1000:]


def test_weights_that_cannot_be_downloaded_stop_the_run(tree, empty_cache, monkeypatch):
    def offline(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr(timm, "create_model", offline)
    with pytest.raises(UsageError, match="could not be downloaded"):
        quick_run(tree, backbone=RESNET)


def test_a_mistyped_backbone_gets_the_nearest_name():
    with pytest.raises(UsageError, match=r"Did you mean 'resnet18\.tv_in1k'"):
        find_backbone("resnet18.tv_in1")
