"""The networks that turn images into embeddings."""

from contextlib import nullcontext
from typing import Any, Self

import torch
from torch import Tensor, nn

from odgbench.engine.device import memory_format
from odgbench.engine.pretrained import LENET, BackboneInfo, weights_file
from odgbench.settings import Settings


class Backbone(nn.Module):
    """Takes pixels in [0, 1] and gives float32 embeddings.

    Normalisation and reduced precision stay inside, so heads and losses never meet them.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, info: BackboneInfo, settings: Settings, precision: str) -> None:
        super().__init__()
        self._bfloat16 = precision == "bf16"
        self._freeze_bn = settings.freeze_bn
        self.register_buffer("mean", torch.tensor(info.mean).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(info.std).view(3, 1, 1))
        size = settings.image_size
        self.early, self.late = _lenet(size) if info == LENET else _pretrained(info, size)
        self.early.requires_grad_(not settings.freeze_stem)
        with torch.no_grad():
            maps = self.eval().early(torch.zeros(1, 3, size, size))
            self.stem_width: int = maps.shape[1]
            self.width: int = self.late(maps).shape[1]

    def forward(self, images: Tensor) -> Tensor:
        return self.rest(self.stem(images))

    def stem(self, images: Tensor) -> Tensor:
        """The first stage's feature maps, in the run's precision."""
        return self._run(self.early, (images - self.mean) / self.std)

    def rest(self, maps: Tensor) -> Tensor:
        return self._run(self.late, maps).float()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules():
            if self._freeze_bn and isinstance(module, nn.modules.batchnorm._BatchNorm):
                module.eval()
        return self

    def _run(self, layers: nn.Module, inputs: Tensor) -> Tensor:
        inputs = inputs.contiguous(memory_format=memory_format(inputs.device))
        reduced = torch.autocast(inputs.device.type, torch.bfloat16) if self._bfloat16 else None
        with reduced or nullcontext():
            outputs: Tensor = layers(inputs)
        return outputs


def _lenet(size: int) -> tuple[nn.Module, nn.Module]:
    side = ((size - 4) // 2 - 4) // 2
    # Pooling commutes with ReLU, and pooling first leaves a quarter of the values to rectify.
    return nn.Sequential(nn.Conv2d(3, 64, 5), nn.MaxPool2d(2), nn.ReLU()), nn.Sequential(
        nn.Conv2d(64, 128, 5),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(128 * side * side, 1024),
        nn.ReLU(),
        nn.Linear(1024, 1024),
        nn.ReLU(),
    )


def _pretrained(info: BackboneInfo, size: int) -> tuple[nn.Module, nn.Module]:
    import timm

    options: dict[str, Any] = {"img_size": size} if info.fixed_size else {}
    net: Any = timm.create_model(
        info.name,
        pretrained=True,
        pretrained_cfg_overlay={"file": str(weights_file(info)), "custom_load": False},
        num_classes=0,
        **options,
    )
    if not info.has_stem:
        return nn.Identity(), net
    return (
        nn.Sequential(net.conv1, net.bn1, net.act1, net.maxpool, net.layer1),
        nn.Sequential(net.layer2, net.layer3, net.layer4, net.global_pool),
    )
