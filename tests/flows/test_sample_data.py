from pathlib import Path

from signals.store import Store

DATA = Path(__file__).parents[2] / "data"


def test_the_samples_ingest_with_the_example_configuration(virem, tmp_path):
    options = "--events", DATA / "events.csv", "--config", DATA / "config.toml"
    assert virem("ingest", DATA / "trips", *options, "--out", tmp_path / "w.h5").status == 0
    store = Store.read(tmp_path / "w.h5")
    assert store.simulated
    assert sorted(store.windows.y[store.windows.y > 0]) == [1, 1, 2, 2, 3, 4]
