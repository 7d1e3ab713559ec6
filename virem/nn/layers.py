"""Layers and helpers that the neural models share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor, nn

WIDE_INPUTS, WIDE_OUTPUTS = 64, 256
NATIVE_BFLOAT16 = any(
    torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16")
)


class MixedLinear(nn.Linear):
    """Mixed-precision linear layer: while it learns, a wide one multiplies in bfloat16.

    That is about four times as quick on a CPU that has the instructions, and is not done on any
    other device. Weights, their updates and every prediction stay in float32.
    """

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight
        learning = torch.is_grad_enabled() and weight.requires_grad
        wide = self.in_features >= WIDE_INPUTS and self.out_features >= WIDE_OUTPUTS
        if NATIVE_BFLOAT16 and wide and learning and x.is_cpu:
            with torch.autocast("cpu", torch.bfloat16, cache_enabled=False):
                return super().forward(x)
        return super().forward(x.to(weight.dtype))


def build_mlp(*widths: int) -> nn.Sequential:
    """Dense layers of these widths, input first, with leaky ReLU between them."""
    layers = [
        part
        for pair in pairwise(widths)
        for part in (MixedLinear(*pair), nn.LeakyReLU(inplace=True))
    ]
    return nn.Sequential(*layers[:-1])


def apply_in_chunks(function: Callable[[Tensor], Tensor], rows: Tensor, size: int = 1024) -> Tensor:
    """`function(rows)`, a few rows at a time, which bounds memory and stays in the CPU's cache."""
    return torch.cat([function(part) for part in rows.split(size * (16 if rows.is_cuda else 1))])


@contextmanager
def seed_initialization(seed: int) -> Iterator[None]:
    """Layers made in this block start from `seed`, and the caller's random state is kept."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


class Scaler(nn.Module):
    """Flattens rows and standardises their columns.

    No column is stretched more than the typical one, or a nearly constant one would explode.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(columns))
        self.register_buffer("scale", torch.ones(columns))

    def fit(self, X: Tensor) -> Self:
        spread, self.mean = torch.std_mean(X.flatten(1), dim=0)
        typical = spread.where(spread > 0, torch.nan).nanmedian().nan_to_num(1)
        self.scale = spread.maximum(typical)
        return self

    def forward(self, X: Tensor) -> Tensor:
        return (X.flatten(1) - self.mean) / self.scale
