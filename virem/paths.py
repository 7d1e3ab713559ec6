"""Locations of model files. Importing this module loads no third-party library."""

from pathlib import Path

STARTER_DIRECTORY = Path(__file__).parent / "starter"
MODEL_FILE = "model.safetensors"


def resolve_model_directory(model: str | Path) -> Path:
    """Return a model's directory. "starter" is the shipped model, unless "./starter" has one."""
    is_starter = str(model) == "starter" and not Path(model, MODEL_FILE).exists()
    return STARTER_DIRECTORY if is_starter else Path(model)
