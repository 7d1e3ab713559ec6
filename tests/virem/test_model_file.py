import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from signals.errors import InputError
from virem import VIREM
from virem.model_file import read_model, write_model

RELEASED = Path(__file__).parents[1] / "released/1/model"


@pytest.fixture
def saved(tmp_path):
    VIREM.load(RELEASED).save(tmp_path)
    return tmp_path / "model.safetensors"


def test_any_changed_byte_is_noticed(saved):
    whole = saved.read_bytes()
    start = 8 + int.from_bytes(whole[:8], "little")
    for at in np.random.default_rng(0).integers(start, len(whole), 20):
        saved.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(InputError, match="is damaged"):
            VIREM.load(saved.parent)


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_whose_second_half_is_zeros_is_refused(saved, version):
    if version == 1:
        shutil.copy(RELEASED / saved.name, saved)
    whole = saved.read_bytes()
    saved.write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    with pytest.raises(InputError, match="is damaged"):
        VIREM.load(saved.parent)


def test_migrations_run_in_order_from_the_files_version_and_a_newer_file_is_refused(tmp_path):
    steps = [lambda t, _: {"a": t["a"] + 1}, lambda t, _: {"a": t["a"] * 10}]
    path = tmp_path / "file"
    for version, expected in enumerate([20, 10, 1]):
        write_model(path, {"a": torch.ones(1)}, {}, steps[:version])
        assert read_model(path, steps)[0]["a"] == expected
    with pytest.raises(InputError, match="newer virem"):
        read_model(path, steps[:1])
