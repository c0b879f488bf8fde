"""A faster stand-in for ResNet layers whose weights are not being trained."""

import copy
from itertools import chain, pairwise

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from odgbench.engine.small_maps import WideConv2d

_PLAIN = (nn.Conv2d, WideConv2d)  # another subclass may standardise its weights
Stamps = list[object]


def stamps(layers: nn.Module) -> Stamps | None:
    """Numbers that change when the layers' weights do. None if they are training, or watched."""
    found: Stamps = []
    for module in layers.modules():
        learns_statistics = module.training and isinstance(module, nn.BatchNorm2d)
        if learns_statistics or module._forward_hooks or module._forward_pre_hooks:
            return None
        found.append(id(module))
        for tensor in chain(module.parameters(recurse=False), module.buffers(recurse=False)):
            if tensor.requires_grad:
                return None
            # A write through `.data` leaves the version alone, so one value is read too.
            found += [tensor.data_ptr(), tensor._version, tensor[(0,) * tensor.dim()].item()]
    return found


class Folder:
    """Keeps a copy of some layers, with each BatchNorm folded into its convolution."""

    def __init__(self, layers: nn.Module, dtype: torch.dtype) -> None:
        self._layers, self._dtype = layers, dtype
        self._as_built = list(layers.modules())
        self._copy: nn.Module | None = None
        self._stamps: Stamps = []

    def current(self) -> nn.Module | None:
        """The copy, or None where it would not act as the layers do."""
        now = stamps(self._layers)
        if now is None or list(self._layers.modules()) != self._as_built:
            self.forget()
        elif self._copy is None or now != self._stamps:
            self._copy, self._stamps = _folded(self._layers).to(self._dtype), now
        return self._copy

    def forget(self) -> None:
        """After training, since a fused optimiser's step may leave no trace in the stamps."""
        self._copy = None


@torch.no_grad()
def _folded(layers: nn.Module) -> nn.Module:
    twin = copy.deepcopy(layers).eval()
    for parent in list(twin.modules()):
        for (first, conv), (second, norm) in pairwise(list(parent.named_children())):
            if (
                isinstance(conv, nn.Conv2d)
                and type(conv) in _PLAIN
                and type(norm) is nn.BatchNorm2d
            ):
                setattr(parent, first, fuse_conv_bn_eval(conv, norm))
                setattr(parent, second, nn.Identity())
    return twin.requires_grad_(False)
