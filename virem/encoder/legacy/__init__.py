"""Inference for the default encoder of model format versions 1 and 2. Nothing trains it now.

Attribute names here are the tensor keys of those files.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from virem.encoder.interface import Encoder
from virem.encoder.legacy.ensemble import Ensemble, Stacker
from virem.encoder.legacy.monotone import compute_running_maximum, compute_window_size
from virem.encoder.legacy.networks import Screen
from virem.nn.layers import apply_in_chunks


class LegacyEncoder(Encoder):
    """A cascade of a screening network and a stacked ensemble of forests and networks."""

    quadrature_points = 16
    trained_faults = ("noise", "offset", "gain", "rotation")
    description = (
        "The encoder is a stacked ensemble of extremely randomised and boosted trees, a dense "
        "network and a convolutional network, behind a screening network. It sees only the window."
    )
    sizes: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.screen, self.ensemble = Screen(), Ensemble()
        self.register_buffer("sizes", torch.empty(0))

    def forward(self, X: Tensor) -> Tensor:
        return self.ensemble(X)

    def build_inference_network(self, latent_count: int) -> nn.Module:
        return Stacker()

    def apply_gate(self, X: Tensor) -> Tensor:
        return apply_in_chunks(self.screen, X, 4096) | self._is_violent(X)

    def predict(self, X: Tensor, head: Callable[[Tensor], Tensor]) -> Tensor:
        def score(windows: Tensor) -> Tensor:
            return self.apply_floor(head(self(windows)), self.screen.floor)

        violent = self._is_violent(X)
        mild = self.apply_gate(X) & ~violent
        scored = apply_in_chunks(score, X[mild], 4096)
        at_least = self.apply_floor(scored.new_zeros(len(X), scored.shape[1]), self.screen.floor)
        at_least[mild] = scored
        if violent.any():
            at_least[violent] = apply_in_chunks(
                lambda windows: compute_running_maximum(score, windows, self.sizes), X[violent]
            )
        return nn.functional.pad(at_least, (0, 2))

    def _is_violent(self, X: Tensor) -> Tensor:
        return apply_in_chunks(compute_window_size, X, 2048) >= self.sizes[0]
