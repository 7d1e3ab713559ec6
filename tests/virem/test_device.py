"""What can be checked of a GPU's results without one: which operations a fit runs, and how."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from virem import VIREM, device
from virem.baselines import DeepSVDD, FocalMLP

# From the documentation of torch.use_deterministic_algorithms.
NEEDS_THE_MODE = {"cumsum", "scatter_add", "index_add", "index_put", "index_copy", "scatter"}
NEVER_DETERMINISTIC = {"bincount", "histc", "median", "nll_loss_forward", "put", "scatter_reduce"}
NEVER_DETERMINISTIC |= {"upsample_linear1d_backward", "reflection_pad1d_backward"}
NEVER_DETERMINISTIC |= {"_adaptive_avg_pool2d_backward", "adaptive_max_pool2d_backward"}


class Operations(TorchDispatchMode):
    """The names of those that run, by whether deterministic algorithms were on."""

    def __init__(self):
        super().__init__()
        self.names = {True: set(), False: set()}

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.__name__.partition(".")[0].removesuffix("_")
        self.names[torch.are_deterministic_algorithms_enabled()].add(name)
        return operation(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    "model",
    [
        VIREM(steps=2),
        VIREM(preset="paper", steps=2),
        FocalMLP({"alpha": [0.5], "gamma": [2]}, steps=1),
        DeepSVDD({"rate": [1e-5]}, steps=1),
    ],
    ids=["default", "paper", "focal", "svdd"],
)
def test_a_fit_on_a_gpu_would_run_only_deterministic_operations(model, monkeypatch):
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [48, 8, 8])
    X = rng.normal(0, 0.01 + 0.2 * y[:, None, None], (len(y), 51, 3))
    # Only `deterministic` sees this. The tensors stay on the CPU.
    monkeypatch.setattr(device, "resolve_device", lambda name: torch.device("cuda"))
    with Operations() as operations:
        model.set_params(device="cpu", random_state=0).fit(X, y)
    assert not operations.names[False] & NEEDS_THE_MODE
    assert "_fused_adamw" in operations.names[True]
    assert not (operations.names[True] | operations.names[False]) & NEVER_DETERMINISTIC
    assert not torch.are_deterministic_algorithms_enabled()


def test_a_fit_on_the_cpu_is_left_as_fast_as_it_is():
    with device.use_deterministic_algorithms("cpu"):
        assert not torch.are_deterministic_algorithms_enabled()
