"""The review app: its static files, and the routes that read the queue.

The routes use only the review database and take no lock but SQLite's, so a scan blocks none.
"""

import mimetypes
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import xxhash
from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from flows.config.review import ReviewSettings
from flows.fleet.results.loading import load_results, load_summary, load_summary_json
from flows.fleet.results.spreadsheet import get_login_name
from flows.fleet.review import claim_routes, event_routes, fleet_routes
from flows.fleet.review.access import STATIC_DIRECTORY, enforce_access
from flows.fleet.review.publisher import BackgroundPublisher
from flows.storage.directory import is_scanned, open_review_database
from flows.storage.review_database import ReviewDatabase
from flows.storage.reviews import ConflictError
from reports.core.palette import TEMPLATE_STYLE
from reports.review.views import Json, build_queue_view, build_status_view
from signals.errors import InputError

_ERROR_STATUSES = {ConflictError: 409, InputError: 503, OSError: 503}


def create_app(
    scan_directory: Path, settings: ReviewSettings, publisher: BackgroundPublisher, token: str
) -> FastAPI:
    """Return the ASGI app for `scan_directory`, which answers only requests that carry `token`."""
    app = FastAPI(openapi_url=None)
    app.middleware("http")(partial(enforce_access, token))
    for error_type, status in _ERROR_STATUSES.items():
        app.add_exception_handler(error_type, _create_error_handler(status))
    mimetypes.add_type("text/javascript", ".js")  # The Windows registry may map it to text/plain.
    app.mount("/static", StaticFiles(directory=STATIC_DIRECTORY))
    app.include_router(event_routes.create_router(scan_directory, settings, publisher))
    app.include_router(claim_routes.create_router(scan_directory, publisher))
    app.include_router(fleet_routes.create_router(scan_directory))

    @app.get("/")
    def get_page() -> Response:
        return FileResponse(STATIC_DIRECTORY / "index.html")

    @app.get("/plotly.js")
    def get_chart_library() -> Response:
        plotly = find_spec("plotly")
        assert plotly is not None
        path = Path(str(plotly.origin)).with_name("package_data") / "plotly.min.js"
        headers = {"Cache-Control": "private, max-age=86400"}
        return FileResponse(path, media_type="text/javascript", headers=headers)

    @app.get("/api/queue")
    def get_queue() -> Response:
        view = {"palette": TEMPLATE_STYLE, "login": get_login_name(), "scanKey": "", "revision": 0}
        if is_scanned(scan_directory):
            with open_review_database(scan_directory) as database:
                view |= _read_cursor(database)
                if summary := load_summary(database):
                    view |= build_queue_view(load_results(database, summary))
        return JSONResponse(view)

    @app.get("/api/changes")
    def get_changes(after: Annotated[int, Query(ge=0, lt=2**63)]) -> Response:
        """Return the status of each event that got a verdict or a note after revision `after`."""
        view = {"scanKey": "", "revision": 0, "events": [], "publishError": publisher.error}
        if is_scanned(scan_directory):
            with open_review_database(scan_directory) as database:
                view |= _read_cursor(database)
                if event_ids := database.reviews.list_changed_events(after):
                    reviews = database.reviews.load()
                    view["events"] = [build_status_view(key, reviews) for key in event_ids]
        return JSONResponse(view)

    return app


def _create_error_handler(status: int) -> Callable[[Request, Exception], Response]:
    return lambda _, error: JSONResponse({"detail": str(error)}, status)


def _read_cursor(database: ReviewDatabase) -> Json:
    """`revision` changes with each record, and `scanKey` when the whole queue must be reloaded."""
    log = database.reviews
    revision = log.get_revision()
    state = load_summary_json(database) + repr([log.get_matches(), log.list_claim_versions()[-1:]])
    return {"scanKey": xxhash.xxh3_64_hexdigest(state.encode()), "revision": revision}
