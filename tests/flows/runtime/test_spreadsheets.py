import codecs

import polars as pl

from flows.runtime.spreadsheets import unescape_formula, write_csv
from signals.io.tables import read_table


def test_the_file_has_a_byte_order_mark_and_its_text_round_trips(tmp_path):
    table = pl.DataFrame({"id": ["a", "b", "c"], "note": ["Müller", "张伟", "=1+1"]})
    write_csv(table, tmp_path / "sheet.csv")
    assert (tmp_path / "sheet.csv").read_bytes().startswith(codecs.BOM_UTF8 + b"id,note\n")
    for loaded in pl.read_csv(tmp_path / "sheet.csv"), read_table(tmp_path / "sheet.csv", ["id"]):
        assert loaded["id"].to_list() == ["a", "b", "c"]
        assert list(map(unescape_formula, loaded["note"])) == table["note"].to_list()
