"""Near-crashes and sensor faults, under a model whose outputs follow from the pulse."""

import numpy as np
import pytest

import flows
from flows.fleet.retrain.fleet import ScannedFleet
from flows.fleet.retrain.labels import read_labels
from flows.fleet.review.stage import import_verdicts
from virem import VIREM

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def environment(scan_environment, monkeypatch):
    """A forward pulse is an artefact, braking under 1.3 g a near-crash, and more is a crash."""

    def predict_outcomes(model, X):
        forward_g = X[:, 25, 0]
        is_crash, is_artefact = forward_g < -1.3, forward_g > 1.3
        p_near_crash = np.where(is_crash, 0, -0.7 * forward_g.clip(max=0))
        return np.column_stack([*[is_crash] * model.levels_, p_near_crash, is_artefact])

    monkeypatch.setattr(VIREM, "predict_outcomes", predict_outcomes)
    scan_environment.write_log("van4/wire.csv", {20: -5, 100: -6, 300: -4, 700: -5}, 750, seed=4)
    scan_environment.write_log("van5/brake.csv", {15: 1.1, 45: 1.2}, seed=5)
    return scan_environment


def test_each_event_is_in_one_list_on_disk_and_in_python(environment):
    stored = environment.run_scan()
    frame = flows.scan(environment.log_directory, model=environment.model_directory)
    assert sorted(frame["trip"]) == sorted(environment.read_rows()) == ["a", "b"]
    assert frame.near_crashes["trip", "time"].rows() == [("brake", 45), ("brake", 15)]
    episodes = frame.sensor_faults.sort("time")["trip", "episode_peaks", "episode_s"]
    assert episodes.rows() == [("wire", 3, 280), ("wire", 1, 0)]
    assert not [name for name in frame.sensor_faults.columns if "delta_v" in name]
    assert stored.near_crashes["id"].equals(frame.near_crashes["id"])
    assert stored.sensor_faults["id"].equals(frame.sensor_faults["id"])
    assert "delta-V" not in flows.draw(frame.sensor_faults).get_suptitle()


def test_sensor_faults_never_fill_a_top_n(environment):
    result = environment.run_scan(top=30)
    assert len(result.sensor_faults) == 2
    assert result.detections.filter(trip="wire")["peak_g"].max() < 1


@pytest.mark.parametrize("name", ["near_crashes", "sensor_faults"])
def test_crash_verdict_promotes_an_event_until_it_is_retracted(environment, tmp_path, name):
    event_id, path = getattr(environment.run_scan(), name)["id"][0], tmp_path / "verdicts.csv"
    for verdict, is_promoted in ("L3", True), ("unsure", False):
        path.write_text(f"id,verdict\n{event_id},{verdict}\n")
        import_verdicts(path, environment.output_directory)
        reasons = [r["listed_for"] for r in environment.read_rows().values() if r["id"] == event_id]
        assert reasons == ["verdict"] * is_promoted
        result = environment.run_scan()
        assert (event_id in result.detections["id"]) == is_promoted
        assert (event_id in getattr(result, name)["id"]) != is_promoted


def test_events_of_every_list_outlive_their_logs(environment):
    before = environment.run_scan()
    for name in "van4/wire.csv", "van5/brake.csv":
        (environment.log_directory / name).unlink()
    after = environment.run_scan()
    assert after.near_crashes["id"].equals(before.near_crashes["id"])
    assert after.sensor_faults["id", "episode_s"].equals(before.sensor_faults["id", "episode_s"])


def test_dismissed_sensor_fault_is_learnt_as_an_artefact(environment, tmp_path):
    result = environment.run_scan()
    tables = result.sensor_faults, result.near_crashes, result.detections, result.detections[1:]
    verdicts = zip(tables, ["normal", "near-crash", "crash", "normal"], strict=True)
    rows = "".join(f"{table['id'][0]},{verdict}\n" for table, verdict in verdicts)
    (tmp_path / "verdicts.csv").write_text("id,verdict\n" + rows)
    import_verdicts(tmp_path / "verdicts.csv", environment.output_directory)
    feedback = read_labels(ScannedFleet.from_path(environment.output_directory)).build_feedback()
    labels = sorted(np.column_stack(feedback[1:]).tolist())  # y, graded, near-crash, artefact
    assert labels == [[0, 1, 0, 0], [0, 1, 0, 1], [0, 1, 1, 0], [1, 0, 0, 0]]
