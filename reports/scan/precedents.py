"""Text and pictures of an event's precedents and of its profile."""

from collections.abc import Mapping, Sequence

from reports.core.document import Paragraph, Picture
from reports.core.svg import render_trace
from virem.selection.records import Precedent

_CONFLICT_TEXTS = {
    "striking": "struck something ahead",
    "struck": "struck from behind",
    "side": "side conflict",
    "other": "other conflict",
}
_REACTION_TEXTS = {
    "none": "no reaction from the driver",
    "braked": "the driver braked",
    "steered": "the driver steered",
    "both": "the driver braked and steered",
}


def build_profile_notes(profile: Mapping[str, str | None]) -> list[Paragraph]:
    """Return the likeliest severity, conflict and reaction, if the model has a profile."""
    if not profile:
        return []
    severity, conflict, reaction = (value or "" for value in profile.values())
    parts = severity, _CONFLICT_TEXTS.get(conflict, conflict), _REACTION_TEXTS.get(reaction)
    return [Paragraph(f"{'; '.join(filter(None, parts))}.", "Likeliest profile:")]


def build_precedent_notes(precedents: Sequence[Precedent]) -> list[Paragraph]:
    if not precedents:
        return []
    locations = [
        f"({number}) {precedent.trip} at {precedent.time}"
        for number, precedent in enumerate(precedents, start=1)
    ]
    origin = "simulated" if precedents[0].simulated else "labelled"
    warning = " None is close." if precedents[0].distant else ""
    return [Paragraph(f"{'; '.join(locations)}.{warning}", f"Most similar {origin} crashes:")]


def render_precedents(precedents: Sequence[Precedent]) -> list[Picture]:
    pictures = []
    for number, precedent in enumerate(precedents, start=1):
        labels = precedent.level, precedent.conflict, "distant" * precedent.distant
        title = f"({number}) {', '.join(filter(None, labels))}"
        axes = precedent.window.any(axis=0)
        pictures.append(render_trace(precedent.window, axes, title=title, width=180, height=100))
    return pictures
