"""The review app's routes for one event. A write is committed before its response is sent."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse, JSONResponse
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from flows.config.review import ReviewSettings
from flows.fleet.results.loading import load_event_details, load_summary
from flows.fleet.results.queue import load_queue
from flows.fleet.results.spreadsheet import get_login_name
from flows.fleet.review.links import build_event_links
from flows.fleet.review.publisher import BackgroundPublisher
from flows.storage.directory import is_scanned, open_review_database
from flows.storage.review_database import ReviewDatabase
from flows.storage.reviews import ReviewLog
from reports.review.history import build_review_view
from reports.review.views import Json, build_event_view

MAX_NOTE_LENGTH = 10_000

_UNKNOWN_EVENT = "No event in this scan has that id."


class WriteRequest(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, validate_default=True, extra="forbid")

    reviewer: Annotated[
        str, Field(max_length=100), AfterValidator(lambda name: name or get_login_name())
    ] = ""
    revision: int = Field(ge=0, lt=2**63)
    """The revision of the record that the reviewer saw, and that this request replaces."""


class VerdictRequest(WriteRequest):
    verdict: Literal["L1", "L2", "L3", "L4", "crash", "near-crash", "normal", "unreviewed"]


class NoteRequest(WriteRequest):
    text: str = Field(max_length=MAX_NOTE_LENGTH)


@contextmanager
def open_scanned_database(scan_directory: Path) -> Iterator[ReviewDatabase]:
    """Open the review database, or respond with status 404 before the first scan."""
    if not is_scanned(scan_directory):
        raise HTTPException(404, "Nothing has been scanned yet.")
    with open_review_database(scan_directory) as database:
        yield database


def create_router(
    scan_directory: Path, settings: ReviewSettings, publisher: BackgroundPublisher
) -> APIRouter:
    router = APIRouter(prefix="/api/events/{event_id}")

    def write_record(event_id: str, append: Callable[[ReviewLog], int]) -> Response:
        with open_scanned_database(scan_directory) as database:
            if not database.events.load(event_id):
                raise HTTPException(404, _UNKNOWN_EVENT)
            revision = append(database.reviews)
            publisher.request_publish()
            review = _load_review(database.reviews, event_id)
        return JSONResponse({"revision": revision, "review": review})

    @router.get("")
    def get_event(event_id: str) -> Response:
        with open_scanned_database(scan_directory) as database:
            summary = load_summary(database)
            if not (events := summary and load_queue(database, event_id)):
                raise HTTPException(404, _UNKNOWN_EVENT)
            view = build_event_view(load_event_details(database, events[0]))
            view["links"] = build_event_links(events[0], settings)
            view["review"] = _load_review(database.reviews, event_id)
        return JSONResponse(view)

    @router.get("/review")
    def get_review(event_id: str) -> Response:
        with open_scanned_database(scan_directory) as database:
            return JSONResponse(_load_review(database.reviews, event_id))

    @router.post("/verdicts")
    def add_verdict(event_id: str, body: VerdictRequest) -> Response:
        return write_record(
            event_id,
            lambda log: log.add_verdict(event_id, body.verdict, body.reviewer, body.revision),
        )

    @router.post("/undo")
    def undo_verdict(event_id: str, body: WriteRequest) -> Response:
        return write_record(
            event_id, lambda log: log.undo_verdict(event_id, body.revision, body.reviewer)
        )

    @router.post("/notes")
    def add_note(event_id: str, body: NoteRequest) -> Response:
        return write_record(
            event_id, lambda log: log.add_note(event_id, body.text, body.reviewer, body.revision)
        )

    @router.post("/incident")
    def create_incident_report(event_id: str) -> Response:
        from flows.fleet.results.incident import write_incident

        return FileResponse(write_incident(scan_directory, event_id))

    return router


def _load_review(log: ReviewLog, event_id: str) -> Json:
    with log.open_snapshot():
        verdicts, notes = log.list_verdicts(event_id), log.list_notes(event_id)
        return build_review_view(event_id, log.load(event_id), verdicts, notes)
