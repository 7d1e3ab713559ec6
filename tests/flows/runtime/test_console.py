"""Real processes whose output is not Unicode, as when it is redirected on Windows."""

import os
import subprocess
import sys

import pytest

from flows.runtime import console
from signals.io.atomic import write_atomically

HELP_PROGRAM = """
import contextlib, sys
from flows import cli
for command in cli.COMMANDS:
    sys.argv[1:] = command, "--help"
    with contextlib.suppress(SystemExit):
        cli.main()
"""
NAMES_PROGRAM = """
from flows.runtime import console
name = "M\\u00fcller \\u5f20"
console.print_line(name)
console.warn(name)
console.print_table([name, "Long"], [[name, "x" * 300]])
with console.show_progress("Scanning", 2) as advance:
    advance(1)
"""


def run_program(program, encoding):
    environment = os.environ | {"PYTHONIOENCODING": encoding, "COLUMNS": "80"}
    command = [sys.executable, "-c", program]
    return subprocess.check_output(
        command, env=environment, stderr=subprocess.STDOUT, encoding=encoding
    )


def test_help_needs_no_unicode():
    output = run_program(HELP_PROGRAM, "cp1252")
    assert "--beta" in output
    assert "\\u" not in output


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("utf-8", "Müller 张"), ("cp1252", r"Müller \u5f20"), ("ascii", r"M\xfcller \u5f20")],
)
def test_a_name_is_printed_in_full_in_any_encoding(encoding, name):
    output = run_program(NAMES_PROGRAM, encoding)
    assert output.count(name) == 4
    assert output.count("x") - output.count("\\x") == 300


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_named_and_leaves_no_temporary_file(tmp_path, capsys):
    def write_report():
        with write_atomically(tmp_path / "report.pdf") as temporary_path:
            temporary_path.symlink_to("/dev/full")
            temporary_path.write_bytes(b"%PDF")

    with pytest.raises(OSError, match="space") as failure:
        write_report()
    console.print_error(failure.value)
    assert f"The disk that holds {tmp_path} is full" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())
