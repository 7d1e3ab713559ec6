"""Softmax regression with partial labels: an ungraded crash may have any crash level."""

import torch
from torch import Tensor, nn

L2_PENALTIES = (1e-2, 1e-3, 1e-4)
MAX_TUNING_ROWS = 4000


def compute_log_loss(logits: Tensor, allowed: Tensor) -> Tensor:
    """Return −log P(level is allowed) per row. Both arguments have shape (n, classes)."""
    return logits.logsumexp(dim=1) - logits.masked_fill(~allowed, -torch.inf).logsumexp(dim=1)


def fit_softmax(x: Tensor, allowed: Tensor, weight: Tensor, fold: Tensor) -> Tensor:
    """Fit an L2-regularised softmax regression, cross-validating the penalty.

    Args:
        x: Features of shape (n, d).
        allowed: Boolean mask of each row's possible classes, of shape (n, classes).
        weight: Sample weights of shape (n,).
        fold: Cross-validation fold of each row, of shape (n,).

    Returns:
        Coefficients of shape (d + 1, classes), with the intercepts in the last row.
    """
    std, mean = torch.std_mean(x, dim=0)
    std += 1e-6
    x = torch.column_stack([(x - mean) / std, torch.ones(len(x))])

    stride, crash = 1 + len(x) // MAX_TUNING_ROWS, ~allowed[:, 0]
    sampled = crash | (torch.arange(len(x)) % stride == 0)
    sample_weight = weight.where(crash, weight * stride)
    losses = torch.zeros(len(L2_PENALTIES))
    for held_out_fold in fold.unique():
        train, test = sampled & (fold != held_out_fold), sampled & (fold == held_out_fold)
        for index, penalty in enumerate(L2_PENALTIES):
            coefficients = _minimize_loss(x[train], allowed[train], sample_weight[train], penalty)
            test_loss = compute_log_loss(x[test] @ coefficients, allowed[test])
            losses[index] += sample_weight[test] @ test_loss

    best_penalty = L2_PENALTIES[int(losses.nan_to_num().argmin())]
    coefficients = _minimize_loss(x, allowed, weight, best_penalty)
    slopes = coefficients[:-1] / std[:, None]
    return torch.vstack([slopes, coefficients[-1] - mean @ slopes])


def _minimize_loss(x: Tensor, allowed: Tensor, weight: Tensor, penalty: float) -> Tensor:
    """Run L-BFGS on the loss per crash, so that `penalty` is independent of the class ratio."""
    weight = weight / (weight[~allowed[:, 0]].sum() or 1)
    initial = torch.zeros(x.shape[1], allowed.shape[1])
    initial[-1] = (weight @ allowed.float() + 1e-9).log()
    beta = nn.Parameter(initial)
    optimizer = torch.optim.LBFGS(
        [beta], max_iter=60, history_size=10, line_search_fn="strong_wolfe"
    )

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        value = weight @ compute_log_loss(x @ beta, allowed) + penalty * beta[:-1].square().sum()
        value.backward()
        return value.detach()

    optimizer.step(compute_loss)
    return beta.detach()
