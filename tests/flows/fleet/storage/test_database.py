import numpy as np
import pytest

from flows.storage.database import insert_rows, open_database


@pytest.mark.parametrize(
    "scalar_type",
    [np.bool_, np.uint8, np.int32, np.int64, np.longlong, np.float16, np.float32, np.float64],
)
def test_numpy_scalar_is_stored_and_compared_as_a_number(scalar_type, tmp_path):
    value = scalar_type(1.5)
    with open_database(tmp_path / "a.sqlite", ["CREATE TABLE numbers (value);"], "") as connection:
        insert_rows(connection, "numbers", "value", [[value]])
        [(stored,)] = connection.execute("SELECT value FROM numbers WHERE value = ?", [value])
    assert (type(stored) in (int, float), stored) == (True, value.item())
