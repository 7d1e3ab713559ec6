"""The review app's routes for claims: listing, adding, editing and deciding them."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import JSONResponse
from pydantic import Field

from flows.fleet.results.queue import load_queue
from flows.fleet.review.claim_edits import edit_claim
from flows.fleet.review.claim_table import parse_claim
from flows.fleet.review.event_routes import MAX_NOTE_LENGTH, WriteRequest, open_scanned_database
from flows.fleet.review.publisher import BackgroundPublisher
from flows.fleet.scan.configuration import SavedSettings
from flows.storage.directory import is_scanned, open_review_database
from flows.storage.review_database import ReviewDatabase
from flows.storage.reviews import ConflictError
from reports.review.claims import build_claims_view
from signals.errors import InputError
from signals.logs.settings import LogSettings
from virem.selection.claims import Claim, ClaimCase, ClaimStatus


class ClaimRequest(WriteRequest):
    cells: dict[str, Annotated[str, Field(max_length=MAX_NOTE_LENGTH)]] = Field(min_length=1)
    """The form's fields, named like the columns of a claims table."""
    event_id: str = ""
    """If set, the claim is confirmed for this event."""


class StatusRequest(WriteRequest):
    status: ClaimStatus
    event_id: str | None = None
    """The event that the reviewer saw matched to the claim."""


def create_router(scan_directory: Path, publisher: BackgroundPublisher) -> APIRouter:
    router = APIRouter(prefix="/api/claims")

    @router.get("")
    def list_claims() -> Response:
        if not is_scanned(scan_directory):
            return JSONResponse([])
        with open_review_database(scan_directory) as database:
            reviews = database.reviews.load()
            events = [row for key in reviews.claimed_ids for row in load_queue(database, key)]
            versions = database.reviews.list_claim_versions()
        return JSONResponse(build_claims_view(reviews.cases, versions, events))

    def save_form(body: ClaimRequest, claim_id: int | None) -> None:
        with open_scanned_database(scan_directory) as database:
            log, claim = database.reviews, _parse_request(body, database)
            if body.event_id and not database.events.load(body.event_id):
                raise HTTPException(422, f"No event in this scan has the id {body.event_id!r}.")
            with log.open_transaction():
                if claim_id is None:  # A form that is submitted twice adds one claim.
                    base = next((c.version for c in log.load().cases if c.claim == claim), None)
                else:
                    base = _find_case(database, claim_id, body.revision).version
                if body.event_id:
                    log.save_claim(
                        claim, body.reviewer, base, status="confirmed", event_id=body.event_id
                    )
                elif base is None:
                    log.save_claim(claim, body.reviewer)
                elif claim != base.claim:
                    edit_claim(log, base, claim, body.reviewer)
        publisher.request_publish()

    @router.post("")
    def add_claim(body: ClaimRequest) -> None:
        save_form(body, None)

    @router.post("/{claim_id}")
    def update_claim(claim_id: int, body: ClaimRequest) -> None:
        save_form(body, claim_id)

    @router.post("/{claim_id}/status")
    def set_status(claim_id: int, body: StatusRequest) -> None:
        with open_scanned_database(scan_directory) as database:
            case = _find_case(database, claim_id, body.revision)
            event_id = case.event_id if body.status == "confirmed" else None
            if body.status == "confirmed" and not (event_id and event_id == body.event_id):
                raise ConflictError(f"The claim is not matched to the event {body.event_id}.")
            database.reviews.save_claim(
                case.claim, body.reviewer, case.version, status=body.status, event_id=event_id
            )
        publisher.request_publish()

    return router


def _parse_request(body: ClaimRequest, database: ReviewDatabase) -> Claim:
    saved = SavedSettings.load_last(database)
    try:
        return parse_claim(body.cells, saved.logs if saved else LogSettings())
    except InputError as error:
        message = str(error)
        raise HTTPException(422, message[0].upper() + message[1:]) from None


def _find_case(database: ReviewDatabase, claim_id: int, revision: int) -> ClaimCase:
    for case in database.reviews.load().cases:
        if case.version.claim_id == claim_id:
            if case.version.revision != revision:
                raise ConflictError(f"{case.version.reviewer} has just changed this claim.")
            return case
    raise HTTPException(404, f"No claim has the id {claim_id}.")
