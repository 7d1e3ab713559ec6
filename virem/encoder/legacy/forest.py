"""Tree inference on tensors."""

import torch
from torch import Tensor, nn

STRIDE = 4
"""Steps down the trees between checks for paths that have reached a leaf."""


class Forest(nn.Module):
    """The mean, over the trees, of the value in the leaf that a row reaches. With no trees, 0.

    Nodes are stored depth first, so a left child follows its parent and the right one lies
    `jump` further on. A leaf has a jump of 0. `value` is a split's threshold or a leaf's value.
    """

    roots: Tensor
    feature: Tensor
    value: Tensor
    jump: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("roots", "feature", "value", "jump"):
            self.register_buffer(name, torch.empty(0))

    def forward(self, features: Tensor) -> Tensor:
        n, width = features.shape
        if not len(self.roots):
            return features.new_zeros(n)
        cells = features.flatten()
        paths = torch.arange(n * len(self.roots), device=features.device)
        row_start = (paths // len(self.roots) * width).int()
        node = self.roots.repeat(n)
        leaves = node.clone()
        while len(paths):
            for _ in range(STRIDE):
                jump = self.jump.index_select(0, node)
                cell = cells.index_select(0, row_start + self.feature.index_select(0, node))
                right = cell > self.value.index_select(0, node)
                node = node + jump.clamp(max=1).maximum(jump * right)
            leaves.index_copy_(0, paths, node)
            unfinished = self.jump.index_select(0, node).nonzero()[:, 0]
            paths, row_start, node = (
                t.index_select(0, unfinished) for t in (paths, row_start, node)
            )
        return self.value.index_select(0, leaves).view(n, len(self.roots)).mean(dim=1)
