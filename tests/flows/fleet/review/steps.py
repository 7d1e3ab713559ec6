"""What an analyst does and sees, at the command line and in the browser."""

from playwright.sync_api import expect

from flows.fleet.review.stage import import_claims, republish_results
from flows.storage.directory import open_review_database, open_scan_directory
from virem.detection.lists import EventList
from virem.selection.records import FaultEpisode


def read_verdicts(scan_environment):
    """Return the verdicts in detections.csv, by trip."""
    return {
        trip: row["verdict"] for trip, row in scan_environment.read_rows().items() if row["verdict"]
    }


def submit_claims(scan_environment, table):
    path = scan_environment.output_directory.parent / "claims.csv"
    path.write_text(table)
    return "\n".join(import_claims(path, scan_environment.output_directory))


def move_to_other_lists(scan_environment):
    """Store trip a's event as a sensor fault and b's as a near-crash. Return their ids."""
    with open_scan_directory(scan_environment.output_directory) as directory:
        events = directory.database.events
        a, b = sorted(events.load().values(), key=lambda record: record.event.trip)[:2]
        fault = a._replace(event_list=EventList.SENSOR_FAULTS, episode=FaultEpisode(8, 20, 50))
        events.save([fault, b._replace(event_list=EventList.NEAR_CRASHES)])
        republish_results(directory)
    return a.id, b.id


def load_reviews(scan_environment):
    with open_review_database(scan_environment.output_directory) as database:
        return database.reviews.load()


def list_records(scan_environment):
    """Return (event id, verdict or note, reviewer) for every record, in the order written."""
    with open_review_database(scan_environment.output_directory) as database:
        records = database.reviews.list_verdicts() + database.reviews.list_notes()
    return [record[1:4] for record in sorted(records)]


def wait_for_event(page, event_id):
    """Wait until the event is on screen and takes a verdict."""
    page.wait_for_selector(f"body:has(#event[data-id={event_id}]) #verdicts [aria-disabled=false]")


def expect_message(page, text):
    expect(page.locator("#message")).to_contain_text(text)
