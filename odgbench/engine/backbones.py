"""The networks that turn images into embeddings."""

from contextlib import nullcontext
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from odgbench.engine.device import memory_format
from odgbench.engine.folding import Folder, Stamps, stamps
from odgbench.engine.memo import Memo, in_even_chunks, shared_memo
from odgbench.engine.pretrained import LENET, BackboneInfo, pretrained_classifier, weights_file
from odgbench.engine.small_maps import use_matrix_products
from odgbench.engine.tensorfile import checksum
from odgbench.settings import Settings
from odgbench.spec import ENGINE_VERSION, digest

# On a CPU, the maps of so few images stay in its cache.
_CPU_CHUNK, _GPU_CHUNK = 8, 32


class Backbone(nn.Module):
    """Takes pixels in [0, 1] and gives float32 embeddings.

    Normalisation and reduced precision stay inside, so heads and losses never meet them.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self, info: BackboneInfo, settings: Settings, precision: str, *, enlarge: bool = False
    ) -> None:
        """With `enlarge`, images of any size are scaled to `settings.image_size`."""
        super().__init__()
        self._enlarged_to = settings.image_size if enlarge else None
        self._bfloat16 = precision == "bf16"
        self._freeze_bn, self._all_frozen = settings.freeze_bn, settings.freeze_backbone
        self._info, self._precision, self._size = info, precision, settings.image_size
        self._hashed: tuple[Stamps, str] | None = None
        self.register_buffer("mean", torch.tensor(info.mean).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(info.std).view(3, 1, 1))
        size = settings.image_size
        self.early, self.late = _lenet(size) if info == LENET else _pretrained(info, size)
        self.early.requires_grad_(not settings.freeze_stem)
        if settings.freeze_backbone:
            self.requires_grad_(False)
        is_resnet = info.has_stem and info != LENET
        dtype = torch.bfloat16 if self._bfloat16 else torch.float32
        self._folders = {half: Folder(half, dtype) for half in self.children() if is_resnet}
        self._stem_memo: tuple[nn.Module, Memo] | None = None
        with torch.no_grad():
            maps = self.eval().early(torch.zeros(1, 3, size, size))
            self.stem_width: int = maps.shape[1]
            self.width: int = self.late(maps).shape[1]

    def forward(self, images: Tensor) -> Tensor:
        network = None if images.requires_grad else self._frozen_network()
        if not network or not len(images):
            return self.rest(self.stem(images))
        memo = shared_memo(digest([network, images.shape[1:], images.device.type]))
        size = _CPU_CHUNK if images.is_cpu else _GPU_CHUNK
        return memo(partial(in_even_chunks, lambda x: self.rest(self.stem(x)), size), images)

    def stem(self, images: Tensor) -> Tensor:
        """The first stage's feature maps, in the run's precision."""
        folded = self._folded(self.early, images)

        def compute(images: Tensor) -> Tensor:
            images = (images - self.mean) / self.std
            if self._enlarged_to not in (None, images.shape[-1]):
                images = interpolate(images, self._enlarged_to, mode="bicubic")
            return self._run(self.early, folded, images)

        if folded is None or images.requires_grad:
            return compute(images)
        in_chunks = partial(in_even_chunks, compute, _CPU_CHUNK)
        if not self.training:
            return in_chunks(images)
        # Training shows a frozen stem the same images again and again.
        if self._stem_memo is None or self._stem_memo[0] is not folded:
            self._stem_memo = folded, Memo()
        return self._stem_memo[1](in_chunks, images)

    def rest(self, maps: Tensor) -> Tensor:
        return self._run(self.late, self._folded(self.late, maps), maps).float()

    def twin(self, size: int | None = None) -> nn.Module | None:
        """The frozen network as it was pretrained, from pixels to its own classes' logits.

        It scales images to `size`, by default the one that it learnt on. None if it has no classes.
        """
        info = self._info
        stored, own_size = ({}, 0) if info == LENET else pretrained_classifier(info)
        if not stored:
            return None
        size = own_size if info.fixed_size else size or own_size
        settings = Settings(image_size=size, freeze_backbone=True)
        backbone = Backbone(info, settings, self._precision, enlarge=size != self._size)
        classifier = nn.Linear(backbone.width, len(stored["weight"]), bias="bias" in stored)
        classifier.load_state_dict(stored)
        return nn.Sequential(backbone, classifier.requires_grad_(False))

    def train(self, mode: bool = True) -> Self:
        super().train(mode and not self._all_frozen)
        for module in self.modules():
            if self._freeze_bn and isinstance(module, nn.modules.batchnorm._BatchNorm):
                module.eval()
        for half, folder in self._folders.items():
            if any(parameter.requires_grad for parameter in half.parameters()):
                folder.forget()
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A copy is most often a moving average, which would be folded anew at every step."""
        return vars(self) | {"_folders": {}, "_stem_memo": None}

    def _frozen_network(self) -> str | None:
        """A hash of all that features depend on, read off the weights lest a method alter them."""
        if not self._all_frozen or torch.compiler.is_compiling():
            return None
        if (now := stamps(self)) is None:
            self._hashed = None
            return None
        if self._hashed is None or self._hashed[0] != now:
            weights = checksum({name: each.cpu() for name, each in self.state_dict().items()})
            parts = [ENGINE_VERSION, self._info.architecture, repr(self), self._precision]
            self._hashed = now, digest([parts, weights, self._enlarged_to])
        return self._hashed[1]

    def _folded(self, half: nn.Module, inputs: Tensor) -> nn.Module | None:
        if torch.compiler.is_compiling():
            return None
        foldable = half in self._folders and inputs.is_cpu and len(inputs)
        return self._folders[half].current() if foldable else None

    def _run(self, layers: nn.Module, folded: nn.Module | None, inputs: Tensor) -> Tensor:
        inputs = inputs.contiguous(memory_format=memory_format(inputs.device))
        reduced = torch.autocast(inputs.device.type, torch.bfloat16) if self._bfloat16 else None
        with reduced or nullcontext():
            outputs: Tensor = (folded or layers)(inputs)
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
        info.architecture,
        pretrained=True,
        pretrained_cfg_overlay={"file": str(weights_file(info)), "custom_load": False},
        num_classes=0,
        **options,
    )
    if not info.has_stem:
        return nn.Identity(), net
    use_matrix_products(net.layer4)
    return (
        nn.Sequential(net.conv1, net.bn1, net.act1, net.maxpool, net.layer1),
        nn.Sequential(net.layer2, net.layer3, net.layer4, net.global_pool),
    )
