"""Migrations of a saved VI-REM, oldest first. Each leaves the model's predictions as they were."""

from typing import Any

import torch
from torch.nn.functional import pad

from virem.model_file import Migration, Tensors

_RENAMED_IN_2 = {
    "front.panel.experts.": "encoder.ensemble.networks.",
    "front.panel.bar": "encoder.ensemble.threshold",
    "front.panel.": "encoder.ensemble.",
    "front.screen.expert.": "encoder.screen.network.",
    "front.screen.": "encoder.screen.",
    "front.": "encoder.scaler.",
    "network.encoder.trust": "network.inference.prior_weights",
    "network.encoder.": "network.inference.",
}


def _migrate_to_2(tensors: Tensors, metadata: dict[str, Any]) -> Tensors:
    def renamed(name: str) -> str:
        old = next((old for old in _RENAMED_IN_2 if name.startswith(old)), "")
        return _RENAMED_IN_2.get(old, "") + name.removeprefix(old)

    tensors = {renamed(name): tensor for name, tensor in tensors.items()}
    if "encoder.screen.floor" in tensors:
        _add_physical_members(tensors)
        tensors["encoder.sizes"] = torch.tensor([torch.inf])
    return tensors


def _add_physical_members(tensors: Tensors) -> None:
    """With no weight. Severity's second member, a copy of its first, gives way to one of them."""
    ensemble, stacker = "encoder.ensemble.", "network.inference."
    prior, preference = tensors[stacker + "prior_weights"], tensors[stacker + "preference"]
    weights = (prior.log() + preference).softmax(dim=1)
    weights[1, 0] += weights[1, 1]
    weights[1, 1] = 0
    tensors[stacker + "prior_weights"], tensors[stacker + "preference"] = weights, 0 * preference
    for name in ("prior_weights", "preference", "centre"):
        tensors[stacker + name] = pad(tensors[stacker + name], (0, 1))
    tensors[ensemble + "offsets"] = pad(tensors[ensemble + "offsets"], (0, 1))
    for forest in ("fleet", "dismissed"):
        for part in ("roots", "feature", "value", "jump"):
            tensors[f"{ensemble}{forest}.{part}"] = torch.empty(0)


def _migrate_to_3(tensors: Tensors, metadata: dict[str, Any]) -> Tensors:
    metadata["legacy"] = "encoder.screen.floor" in tensors
    metadata["pretraining"] = "simulated" if metadata["legacy"] else None
    return tensors


MIGRATIONS: tuple[Migration, ...] = (_migrate_to_2, _migrate_to_3)
