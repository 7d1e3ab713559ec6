import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from flows import cli
from flows.config import Config
from flows.config.study import TrainSettings
from flows.study.ingest import find_study, ingest_study
from flows.study.train import train_model
from signals.simulator import Fleet, write_fleet
from virem import VIREM


@dataclass
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture
def virem(monkeypatch, capsys):
    """Run the command line in this process: `virem("ingest", ...)`."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["virem", *map(str, arguments)])
        handler = signal.getsignal(signal.SIGTERM)
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            cli.main()
        signal.signal(signal.SIGTERM, handler)
        return Finished(stop.value.code, *capsys.readouterr())

    return run


@dataclass
class SmallStudy:
    trips: Path
    events: Path


@pytest.fixture(scope="session")
def small_study(tmp_path_factory):
    """A simulated fleet's logs and events table. Tests must not change them."""
    fleet = Fleet(vehicles=20, crashes=(24, 24, 16, 16), normal_trips=4, trip_minutes=1)
    return SmallStudy(*write_fleet(fleet, tmp_path_factory.mktemp("study")))


@pytest.fixture(scope="session")
def small_store(small_study):
    return ingest_study(find_study([small_study.trips], small_study.events, Config()), Config())


@pytest.fixture(scope="session")
def small_model(small_store, tmp_path_factory):
    """The directory of a model trained on `small_store`."""
    directory = tmp_path_factory.mktemp("model")
    train_model(small_store, directory, TrainSettings(steps=50))
    return directory


@pytest.fixture
def quick(monkeypatch):
    """Real fits, but of 16 steps, for tests of commands that have no say in the number."""
    fit = VIREM._fit
    monkeypatch.setattr(VIREM, "_fit", lambda model, rows: fit(model.set_params(steps=16), rows))
