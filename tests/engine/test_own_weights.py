import json
import shutil
from pathlib import Path

import pytest
import timm
import torch
from safetensors.torch import save_file

from odgbench import UsageError
from odgbench.engine.pretrained import find_backbone
from support.runs import build, quick_run


@pytest.fixture
def weights(small_resnet):
    return torch.load(small_resnet.partition(":")[2])


def test_a_file_gives_the_network_that_it_holds(tree, small_resnet, weights):
    network = timm.create_model("test_resnet").eval()
    network.load_state_dict(weights)
    config, method = network.pretrained_cfg, build(tree, backbone=small_resnet).eval()
    images = method.source.draw(0, 2).images
    mean, std = (torch.tensor(config[key]).view(3, 1, 1) for key in ("mean", "std"))
    expected = network.forward_head(network.forward_features((images - mean) / std), True)
    assert images.shape[1:] == config["input_size"]
    torch.testing.assert_close(method.backbone(images), expected, atol=1e-4, rtol=1e-4)


def test_a_run_is_known_by_its_weights_and_not_by_their_path(tree, tmp_path, small_resnet, weights):
    def key(file):
        records = quick_run(tree, backbone=f"test_resnet:{file}", set="image_size=32")
        return max(records, key=lambda record: record.finished_at).key

    first = key(small_resnet.partition(":")[2])
    wrapped = {"epoch": 3, "state_dict": {f"module.{k}": v for k, v in weights.items()}}
    torch.save(wrapped, copy := tmp_path / "my weights.ckpt")
    assert key(copy) == first
    torch.save(weights | {"bn1.bias": weights["bn1.bias"] + 1}, copy)
    assert key(copy) != first


def test_a_hub_folder_brings_its_size_and_normalisation(tmp_path, weights):
    stated = {"input_size": [3, 48, 48], "mean": [0.1] * 3, "std": [0.2] * 3}
    config = {"architecture": "test_resnet", "pretrained_cfg": stated}
    (tmp_path / "config.json").write_text(json.dumps(config))
    save_file(weights, tmp_path / "model.safetensors")
    info = find_backbone(str(tmp_path))
    assert (info.usual_size, info.mean, info.std) == (48, (0.1,) * 3, (0.2,) * 3)


class _Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_bad_files_are_refused_by_name(tmp_path, small_resnet, weights):
    file = shutil.copy(small_resnet.partition(":")[2], tmp_path)
    torch.save({"conv1.weight": _Trap(tmp_path / "ran")}, tmp_path / "object.pth")
    torch.save(weights | {"layer9.weight": torch.zeros(1)}, tmp_path / "extra.pth")
    for text, message in {
        f"resnet18:{file}": "does not hold timm's resnet18",
        f"test_resnet:{tmp_path / 'extra.pth'}": "an extra layer9.weight",
        f"test_resnet:{tmp_path / 'object.pth'}": "not a plain state dict",
        f"test_resnet:{tmp_path / 'absent.pth'}": "There is no file",
        f"test_resnit:{file}": "Did you mean 'test_resnet'",
        str(file): "name the architecture",
    }.items():
        with pytest.raises(UsageError, match=message):
            find_backbone(text)
    assert not (tmp_path / "ran").exists()
