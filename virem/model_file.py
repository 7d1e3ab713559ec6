"""Model files: safetensors, with the settings as JSON metadata and a checksum. Never pickle."""

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from signals.errors import InputError
from signals.io.atomic import write_atomically

Tensors = dict[str, Tensor]
Migration = Callable[[Tensors, dict[str, Any]], Tensors]
"""Takes a file's tensors to the next version, and may change its metadata in place."""


def write_model(
    path: Path, tensors: Tensors, metadata: dict[str, Any], migrations: Sequence[Migration] = ()
) -> None:
    """The file's version is one more than the number of its kind's `migrations`."""
    tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    metadata = json.loads(json.dumps({"version": len(migrations) + 1, **metadata}))
    data = save(
        tensors, {"virem": json.dumps(metadata | {"sha256": _compute_checksum(tensors, metadata)})}
    )
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(data)


def read_model(path: Path, migrations: Sequence[Migration] = ()) -> tuple[Tensors, dict[str, Any]]:
    """The tensors and the metadata, migrated in memory. The file is left as it is."""
    if not path.is_file():
        raise InputError(f"{path.parent} is not a model's folder: it holds no {path.name}.")
    damaged = InputError(f"{path} is damaged, or is not from virem. Restore it, or train again.")
    try:
        with safe_open(path, "pt") as file:
            metadata, tensors = file.metadata() or {}, file.get_tensors()
        metadata = json.loads(metadata["virem"])
    except (SafetensorError, KeyError, ValueError) as error:
        raise damaged from error
    if metadata["version"] > len(migrations) + 1:
        raise InputError(f"{path} was written by a newer virem. Upgrade virem to open it.")
    tensors = {name: tensor.clone() for name, tensor in tensors.items()}
    if "sha256" in metadata:
        is_intact = metadata.pop("sha256") == _compute_checksum(tensors, metadata)
    else:  # Before checksums: a lost stretch of the file reads as zeros, which no weights are.
        is_intact = all(t.any() for t in tensors.values() if t.numel() > 256)
    if not is_intact:
        raise damaged
    for migrate in migrations[metadata["version"] - 1 :]:
        tensors = migrate(tensors, metadata)
    return tensors, metadata


def load_tensors(module: nn.Module, tensors: Tensors, device: torch.device) -> None:
    """Copy `tensors` into a module, and freeze it. Its buffers take whatever size they have."""
    for name, buffer in module.named_buffers():
        buffer.data = tensors[name].to(device, copy=True)
    module.requires_grad_(False).load_state_dict(tensors)


def _compute_checksum(tensors: Tensors, metadata: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(metadata).encode())
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].flatten().view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
