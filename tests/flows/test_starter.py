import numpy as np
import pytest

from flows import scan
from signals.trip import Trip
from signals.windows import cut, find_peaks
from virem import VIREM
from virem.card import ModelCard

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_its_card_says_what_it_learnt_from():
    card = ModelCard.from_model(VIREM.load("starter"))
    assert "SynSHRP2" in " ".join(card.notes)
    assert set(card.crashes) == {"L1", "L2", "L3", "L4"}


def test_it_raises_few_alarms_on_real_driving_that_it_never_saw(real_data):
    potholes = sorted(real_data("phones.zip").glob("pittsburgh/*_sensors.csv"))
    assert len(potholes) == 5
    assert len(scan(real_data("uah-driveset.zip"))) == 0
    assert len(scan(potholes)) <= 3


@pytest.mark.parametrize("vertical", [0, 1])
def test_it_grades_a_real_barrier_test_as_severe_at_any_phase(real_data, vertical):
    pulse = np.loadtxt(real_data("nhtsa-10146.zip") / "v10146.093")[:, 1]
    model, rng = VIREM.load("starter"), np.random.default_rng(0)
    for phase in range(0, 1000, 200):
        accel = rng.normal(0, 0.02, (100, 3)) * [1, 1, vertical]
        fast = np.zeros(100_000)
        fast[50_000 + phase :][: len(pulse)] = pulse
        accel[:, 0] += fast.reshape(100, -1).mean(axis=1)
        trip = Trip("barrier", np.arange(100) / 10, accel.astype(np.float32))
        peaks, volatility = find_peaks(trip)
        crash, _, _, l1 = model.predict_at_least(cut(trip, peaks))[volatility.argmax()]
        assert crash > ModelCard.from_model(model).threshold
        assert l1 > crash / 2


def test_it_can_be_rebuilt_without_the_data_whose_terms_are_unconfirmed(virem, real_data, tmp_path):
    options = "--road-test", real_data("roadtest.zip"), "--scenes", 150, "--steps", 20
    assert virem("starter", *options, "--out", tmp_path).status == 0
    model = VIREM.load(tmp_path)
    assert (model.levels_, model.axes_, model.pretraining_) == (4, (True, True, True), None)
    assert not ModelCard.from_model(model).crashes_seen
