"""A ResNet's last convolutions as matrix products, which a CPU does faster."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

_LEAST_CHANNELS = 512
_MOST_POSITIONS = 1024  # over the whole batch


class WideConv2d(nn.Conv2d):
    """With many weights and few positions, oneDNN spends a third of its time reordering them."""

    def forward(self, input: Tensor) -> Tensor:
        if torch.compiler.is_compiling() or not input.is_cpu or input.dtype != torch.bfloat16:
            return super().forward(input)
        count, _, height, width = input.shape
        if count * height * width > _MOST_POSITIONS:
            return super().forward(input)
        padded = pad(input.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1))
        shifts = [padded[:, i : i + height, j : j + width] for i in range(3) for j in range(3)]
        weights = self.weight.to(input.dtype).permute(0, 2, 3, 1).flatten(1)
        return linear(torch.cat(shifts, 3), weights, self.bias).permute(0, 3, 1, 2)


def use_matrix_products(layers: nn.Module) -> None:
    for conv in layers.modules():
        if type(conv) is nn.Conv2d and conv.in_channels >= _LEAST_CHANNELS:
            shape = conv.kernel_size, conv.stride, conv.padding, conv.dilation, conv.groups
            if shape == ((3, 3), (1, 1), (1, 1), (1, 1), 1):
                conv.__class__ = WideConv2d
