"""An ensemble of partially monotone networks, computed as one batched product.

Each output is a piecewise-linear function of the log size s, whose intercept and slopes an MLP
computes from scale-invariant features u:

    output(u, s) = b(u) + Σ_k d_k(u) · ramp_k(s)

With d_k = softplus(·) the output cannot fall as an input is scaled up, at the cost of one pass.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import silu, softplus

KNOTS_G = (0.05, 0.12, 0.2, 0.3, 0.42, 0.58, 0.8, 1.05, 1.35, 1.7, 2.1, 2.8, 4, 8, 30)
ORIGIN_KNOT = 6
"""The ramps are zero at this knot, so that the intercept is the output at a usual size."""
MIN_FEATURE_SCALE = 0.1


class MonotoneEnsemble(nn.Module):
    """`member_count` networks of one shape. The first `monotone_count` outputs rise with size.

    Args:
        widths: The number of features, then of each hidden layer's units.
    """

    mean: Tensor
    scale: Tensor
    knots: Tensor

    def __init__(
        self, member_count: int, widths: tuple[int, ...], output_count: int, monotone_count: int
    ) -> None:
        super().__init__()
        self.output_count, self.monotone_count = output_count, monotone_count
        self.register_buffer("mean", torch.zeros(widths[0]))
        self.register_buffer("scale", torch.ones(widths[0]))
        self.register_buffer("knots", torch.tensor(KNOTS_G).log())
        shapes = list(pairwise((*widths, output_count * len(KNOTS_G))))
        self.weights = nn.ParameterList(
            (2 * torch.rand(member_count, *shape) - 1) / math.sqrt(shape[0]) for shape in shapes
        )
        self.biases = nn.ParameterList(torch.zeros(member_count, 1, width) for _, width in shapes)
        self.weights[-1].data *= 0.1

    @property
    def member_count(self) -> int:
        return len(self.weights[0])

    def fit_scaler(self, features: Tensor) -> None:
        """Set the standardisation from a sample of (n, features) rows."""
        scale, self.mean = torch.std_mean(features, dim=0)
        self.scale = scale.clamp(min=MIN_FEATURE_SCALE)

    def standardize(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.scale

    def forward(self, standardized: Tensor, size_g: Tensor) -> Tensor:
        """Return (members, n, outputs). The arguments may have a leading axis of members."""
        return self.compute_outputs(self.compute_hidden(standardized), size_g)

    def compute_hidden(self, standardized: Tensor) -> Tensor:
        """Return the last hidden layer, of shape (members, n, width)."""
        hidden = standardized.expand(self.member_count, -1, -1)
        for weight, bias in list(zip(self.weights, self.biases, strict=True))[:-1]:
            hidden = silu(torch.baddbmm(bias, hidden, weight))
        return hidden

    def compute_outputs(self, hidden: Tensor, size_g: Tensor) -> Tensor:
        """Apply the last layer. Its first `output_count` columns are the intercepts."""
        columns = torch.baddbmm(self.biases[-1], hidden, self.weights[-1])
        ramp_count = len(KNOTS_G) - 1
        free_count = self.output_count - self.monotone_count
        intercepts, rising, free = columns.split(
            [self.output_count, self.monotone_count * ramp_count, free_count * ramp_count], dim=2
        )
        slopes = torch.cat([softplus(rising), free], dim=2).unflatten(2, (-1, ramp_count))
        ramps = ((size_g.log()[..., None] - self.knots[:-1]) / self.knots.diff()).clamp(0, 1)
        ramps[..., :ORIGIN_KNOT] -= 1
        return intercepts + (slopes * ramps[..., None, :]).sum(dim=3)
