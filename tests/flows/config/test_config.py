import re
import tomllib
from pathlib import Path

import pytest
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from flows.config import collect_settings, load_config
from signals.errors import InputError


def test_overrides_take_precedence_and_paths_are_relative_to_their_source(tmp_path):
    file = tmp_path / "fleet.toml"
    file.write_text(
        "[train]\nseed = 3\nsteps = 9\n[schedule]\ntrips = ['logs']\nout = '/fleet'",
        encoding="utf-8-sig",
    )
    config = load_config(file, train={"seed": 0, "steps": None}, scan={"model": Path("model")})
    assert (config.train.seed, config.train.steps) == (0, 9)
    assert (config.fleet.trips, config.fleet.out) == ([tmp_path / "logs"], Path("/fleet"))
    assert config.scan.model == Path.cwd() / "model"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[train]\nsead = 1", "no setting called train.sead. Did you mean train.seed"),
        ("[trian]\nseed = 1", "no setting called trian"),
        ("[train]\nheld_out_folds = [7]", "train.held_out_folds.0: .* 4, got 7"),
        ("[logs]\nformat = 'nope'", "no log format called 'nope'"),
        ("train = 3", "train: "),
        ("[train", "not valid TOML"),
        ("[schedule]\ntrips = ['a']\nout = 'b'\nstudy_trips = ['c']", "must be set together"),
    ],
)
def test_an_invalid_setting_is_named(tmp_path, text, message):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "c.toml", train={"seed": 1})


def test_a_bucket_url_is_not_resolved_against_the_configuration_directory(tmp_path):
    (tmp_path / "c.toml").write_text("[schedule]\ntrips = ['s3://fleet/logs']\nout = 'out'")
    assert str(load_config(tmp_path / "c.toml").fleet.trips[0]) == "s3://fleet/logs"


def test_the_reference_page_lists_every_setting_with_its_default(pytestconfig):
    documented_defaults, prefix = {}, ""
    for line in (pytestconfig.rootpath / "docs/reference/settings.md").read_text().splitlines():
        if heading := re.match(r"##+ ([a-z.]+)$", line):
            prefix = f"{heading[1]}."
        elif line.startswith("| `"):
            _, names, default, *_ = line.split("|")
            for name in re.findall(r"`(\w+)`", names):
                documented_defaults[prefix + name] = default.strip()
    settings = collect_settings()
    assert documented_defaults.keys() == settings.keys()
    for name, default in documented_defaults.items():
        field = settings[name]
        if literal := re.fullmatch(r"`(.+)`", default):
            assert tomllib.loads(f"x = {literal[1]}")["x"] == to_jsonable_python(field.default), (
                name
            )
        elif field.is_required():
            assert default == "Required", name
        else:
            assert field.default in (None, {}) or isinstance(field.default, BaseModel), name
