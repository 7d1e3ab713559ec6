"""The location of the model registry, also in a copied directory."""

import shutil

import pytest

from flows.runtime.outputs import reserve_directory
from flows.storage.model_registry import ModelRegistry, get_registry_directory


def copy_visible_files(directory, copy):
    return shutil.copytree(directory, copy, ignore=shutil.ignore_patterns(".*"))


def test_plain_scan_called_scan_keeps_its_models_inside(scan_environment, virem, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models/history.json").write_text("mine")
    before = set(tmp_path.rglob("*"))
    scan_environment.run_scan(out=(out := tmp_path / "scan"))
    assert virem("promote", scan_environment.model_directory, out).status == 0
    assert ModelRegistry.load(out / "models").current_model.is_dir()
    assert {path for path in tmp_path.rglob("*") if not path.is_relative_to(out)} == before

    reserve_directory(tmp_path, "serve")
    assert get_registry_directory(out) == out / "models"


def test_scan_copied_without_hidden_files_promotes_and_rolls_back(
    scan_environment, virem, tmp_path
):
    scan_environment.run_scan()
    virem("promote", scan_environment.model_directory, scan_environment.output_directory)
    for index, command in enumerate(
        [["rollback"], ["retrain"], ["promote", scan_environment.model_directory]]
    ):
        copy = copy_visible_files(scan_environment.output_directory, tmp_path / f"copy{index}")
        assert virem(*command, copy).status == 0


@pytest.mark.parametrize("path", ["fleet.toml", "copy/scan"])
def test_served_fleet_copied_without_hidden_files_keeps_its_models(
    scan_environment, virem, tmp_path, path
):
    reserve_directory(served := tmp_path / "served", "serve")
    scan_environment.run_scan(out=served / "scan")
    virem("promote", scan_environment.model_directory, served / "scan")
    copy_visible_files(served, tmp_path / "copy")
    (tmp_path / "fleet.toml").write_text("[schedule]\ntrips = ['logs']\nout = 'copy'")
    assert virem("rollback", tmp_path / path).status == 0
    assert len(ModelRegistry.load(tmp_path / "copy/models").withdrawn) == 1
