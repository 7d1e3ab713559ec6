"""The configuration: a TOML file with a section per stage, overridden by command-line options."""

import difflib
import tomllib
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from flows.config.report import ReportSettings
from flows.config.review import ReviewSettings
from flows.config.scan import ScanSettings
from flows.config.schedule import ScheduleSettings
from flows.config.study import StoreSettings, TrainSettings
from signals.errors import InputError
from signals.io.locations import ObjectPath, parse_location
from signals.logs.settings import LogSettings


class Config(BaseModel):
    """All settings. docs/reference/settings.md describes each one."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    cluster: str | None = None
    """The address of a Dask scheduler, to which ingest and scan send their batches of files."""
    logs: LogSettings = LogSettings()
    store: StoreSettings = StoreSettings()
    train: TrainSettings = TrainSettings()
    report: ReportSettings = ReportSettings()
    scan: ScanSettings = ScanSettings()
    review: ReviewSettings = ReviewSettings()
    schedule: ScheduleSettings | None = None

    @property
    def fleet(self) -> ScheduleSettings:
        """The `[schedule]` section, for the commands that require it."""
        if self.schedule is None:
            raise InputError("The configuration needs a [schedule] section with trips and out.")
        return self.schedule


def load_config(path: Path | None = None, **overrides: dict[str, Any]) -> Config:
    """Load and validate the configuration, with every path made absolute.

    Args:
        path: A TOML file. Its relative paths are relative to its directory. By default, none.
        **overrides: For each section, settings that replace the file's unless they are None, such
            as `logs={"format": "shrp2"}`. Their paths are relative to the working directory.

    Raises:
        InputError: If the file cannot be read, or a setting is unknown or invalid.
    """
    sections = _read_toml(path) if path else {}
    for name, values in overrides.items():
        if isinstance(section := sections.setdefault(name, {}), dict):
            section |= {
                key: _resolve_paths(value, Path.cwd())
                for key, value in values.items()
                if value is not None
            }
    try:
        config = Config(**sections)
    except ValidationError as error:
        raise InputError(" ".join(map(_describe_error, error.errors()))) from None
    return _resolve_paths(config, path.absolute().parent) if path else config


def collect_settings(model: type[BaseModel] = Config) -> dict[str, FieldInfo]:
    """Return every section and setting of `model` by its dotted name, such as `scan.top`."""
    settings = dict(model.model_fields)
    for name, field in model.model_fields.items():
        for member in field.annotation, *get_args(field.annotation):
            if isinstance(member, type) and issubclass(member, BaseModel):
                settings |= {
                    f"{name}.{key}": inner for key, inner in collect_settings(member).items()
                }
    return settings


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the configuration {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"The configuration {path} is not valid TOML: {error}.") from None


def _resolve_paths(value: Any, base_directory: Path) -> Any:
    if isinstance(value, Path):
        if isinstance(location := parse_location(value), ObjectPath):
            return location
        if str(value) == "starter" and not (base_directory / value).exists():
            return value  # The name of the shipped model.
        return base_directory / value.expanduser()
    if isinstance(value, list):
        return [_resolve_paths(item, base_directory) for item in value]
    if isinstance(value, BaseModel):
        update = {
            name: _resolve_paths(getattr(value, name), base_directory)
            for name in value.model_fields_set
        }
        return value.model_copy(update=update)
    return value


def _describe_error(error: ErrorDetails) -> str:
    setting = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        matches = difflib.get_close_matches(setting, collect_settings(), n=1, cutoff=0.7)
        hint = f" Did you mean {matches[0]}?" if matches else ""
        return f"There is no setting called {setting}.{hint}"
    message = error["msg"].removeprefix("Value error, ").rstrip(".")
    # virem's own validators quote the value themselves, unless it may be a secret.
    if error["type"] not in ("value_error", "model_type") and isinstance(
        error["input"], int | float | str
    ):
        message += f", got {error['input']!r}"
    return f"{setting}: {message}."
