"""Where a model runs."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from signals.errors import InputError


def resolve_device(name: str) -> torch.device:
    """The device called `name`, where "auto" takes a GPU when there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = name.partition(":")
    if kind not in ("cpu", "cuda") or not (number or "0").isdecimal():
        raise InputError(f"Unknown device {name!r}. Use auto, cpu, cuda or cuda:N.")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise InputError(
            f"The device {name} was asked for, but PyTorch finds no such GPU. Use auto or cpu."
        )
    return torch.device(name)


@contextmanager
def use_deterministic_algorithms(name: str) -> Iterator[None]:
    """Deterministic algorithms on a GPU, so that a seed gives the same model.

    Otherwise CUDA adds up the gradient of `gather`, and a long `cumsum`, in whatever order its
    threads finish. What we use on the CPU is deterministic as it is.
    """
    if resolve_device(name).type == "cpu" or torch.are_deterministic_algorithms_enabled():
        yield
        return
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


@contextmanager
def limit_to_one_thread() -> Iterator[None]:
    """Threads that start in this block run torch on one core each, and so do not fight."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
