from flows.fleet.retrain.fleet import ScannedFleet
from flows.fleet.retrain.labels import read_labels


def load_reviewed_store(out):
    """Return the store that retraining would build from a scan's directory."""
    return read_labels(ScannedFleet.from_path(out)).store if out.exists() else None
