"""Learning from a few verdicts, and retiring the adapted models of the previous release."""

import shutil
from dataclasses import replace

from flows.fleet.retrain.fleet import ScannedFleet
from flows.fleet.retrain.labels import read_labels
from flows.fleet.review.stage import import_verdicts
from flows.storage.model_registry import ModelRegistry
from virem import VIREM
from virem.card import ModelCard
from virem.paths import STARTER_DIRECTORY


def test_verdicts_are_learnt_without_their_logs_and_only_once(scan_environment, virem):
    directory = scan_environment.output_directory
    scan_environment.run_scan(model=None)
    assert "no verdicts" in virem("retrain", directory).out
    import_verdicts(scan_environment.write_spreadsheet({"a": "L1", "b": "normal"}), directory)
    moved = shutil.move(scan_environment.log_directory, directory.with_name("moved"))

    assert "is promoted" in virem("retrain", directory).out
    assert "nothing has changed" in virem("retrain", directory).out
    result = scan_environment.run_scan(trips=moved, model=None)
    assert result.results.summary.card.adaptation == {"verdicts": 2}
    assert sorted(result.detections["trip", "verdict"].rows()) == [("a", "L1"), ("b", "normal")]
    assert virem("rollback", directory).status == 0
    assert "rolled back" in virem("retrain", directory).out


def test_unreviewed_events_are_not_sampled_as_normal_driving(scan_environment):
    directory = scan_environment.output_directory
    scan_environment.run_scan(top=1, large_delta_v_kmh=200)
    ((listed_trip, _),) = scan_environment.read_rows().items()
    import_verdicts(scan_environment.write_spreadsheet({listed_trip: "L1"}), directory)
    windows = read_labels(ScannedFleet.from_path(directory)).store.windows
    assert set(windows.trip[windows.y == 0]) >= {"c"}
    assert windows.peak_g[windows.y == 0].max() < 0.1
    assert windows.context[windows.y > 0].any()


def test_scan_moves_from_an_adapted_model_to_the_starter(scan_environment):
    directory, model = (
        scan_environment.output_directory,
        VIREM.load(scan_environment.model_directory),
    )
    before = scan_environment.run_scan()
    replace(ModelCard.from_model(model), generic=True, adaptation={"hours": 12}).attach(model)
    with ModelRegistry.open_locked(directory / "models") as registry:
        for name in "first", "second":
            with registry.open_staging_directory() as staging_directory:
                model.save(staging_directory / "model")
                registry.promote(staging_directory, name)

    for expected_count in 1, 0:
        after = scan_environment.run_scan(model=None)
        assert sum("virem retrain" in note for note in after.notes) == expected_count
    assert after.results.summary.card == ModelCard.from_model(VIREM.load(STARTER_DIRECTORY))
    assert {listed.id for listed in after.queue} >= set(before.detections["id"])
    assert VIREM.load(directory / "models/second/model").card_["adaptation"] == {"hours": 12}
