"""The `[review]` section of the configuration."""

import re
from string import Formatter

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator

PLACEHOLDERS = ("id", "vehicle", "trip", "time", "seconds", "date", "latitude", "longitude")

_URL = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_BLOCK = re.compile(r"[a-z0-9-]+/[a-z0-9-]+")


class ReviewSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    port: int = Field(4210, ge=0, le=65535)
    map_url: str | None = None
    """A template with some of `PLACEHOLDERS` in braces. Likewise `video_url`."""
    video_url: str | None = None
    notify: SecretStr | None = None
    """Where severe detections go: a webhook's URL, a mail URL, or a Prefect block's type/name."""

    @field_validator("map_url", "video_url")
    @classmethod
    def _validate_template(cls, template: str) -> str:
        if not _URL.match(template) or template.lower().startswith("javascript"):
            raise ValueError(f"It must be a URL such as https://…, got {template!r}")
        for _, name, spec, conversion in Formatter().parse(template):
            if name is not None and (name not in PLACEHOLDERS or spec or conversion):
                raise ValueError(
                    f"The placeholder {name!r} must be plain, and one of {', '.join(PLACEHOLDERS)}"
                )
        return template

    @field_validator("notify")
    @classmethod
    def _validate_destination(cls, notify: SecretStr) -> SecretStr:
        if not (_URL.match(text := notify.get_secret_value()) or _BLOCK.fullmatch(text)):
            raise ValueError(
                "It must be a webhook's https://… address, a mailtos://… address, or a Prefect "
                "block such as slack-webhook/crashes"
            )
        return notify
