"""The review app's routes for the fleet page."""

from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from flows.fleet.results.loading import load_results, load_summary
from flows.storage.directory import is_scanned, open_review_database
from reports.review.fleet import build_fleet_view, build_manoeuvre_view

MAX_MANOEUVRE_ROWS = 1000


def create_router(scan_directory: Path) -> APIRouter:
    """Return the routes. Each responds with null before the first scan."""
    router = APIRouter(prefix="/api/fleet")

    @router.get("")
    def get_fleet(vehicle: str = "") -> Response:
        if not is_scanned(scan_directory):
            return JSONResponse(None)
        with open_review_database(scan_directory) as database:
            summary = load_summary(database)
            results = summary and load_results(database, summary)
        return JSONResponse(results and build_fleet_view(results, vehicle))

    @router.get("/manoeuvres")
    def get_manoeuvres(vehicle: str = "", week: str = "") -> Response:
        if not is_scanned(scan_directory):
            return JSONResponse(None)
        with open_review_database(scan_directory) as database:
            rows = database.manoeuvres.load(vehicle, week, MAX_MANOEUVRE_ROWS)
            total_count = database.manoeuvres.count(vehicle, week)
        return JSONResponse(build_manoeuvre_view(rows, total_count))

    return router
