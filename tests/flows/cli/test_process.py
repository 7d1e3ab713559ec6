"""Process-wide effects of the command: OpenMP's wait policy, and a clean exit."""

import os
import subprocess
import sys

import pytest

# Creating an optimizer imports torch's compiler, with its nanobind extension modules.
OPTIMIZER_PROGRAM = """
from flows import cli
import torch
torch.optim.AdamW([torch.zeros(1, requires_grad=True)])
cli.main()
"""


def run_program(program, *arguments, **variables):
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.run(
        command, env=environment | variables, capture_output=True, text=True, check=True
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads libgomp's report")
def test_the_command_limits_spin_waiting_and_exits_without_leak_reports():
    stderr = run_program(OPTIMIZER_PROGRAM, "--version", OMP_DISPLAY_ENV="VERBOSE").stderr
    assert "GOMP_SPINCOUNT = '1000'" in stderr
    assert "leaked" not in stderr


def test_a_wait_policy_that_the_user_set_is_kept():
    program = "import os, virem; print(os.getenv('OMP_WAIT_POLICY'), os.getenv('GOMP_SPINCOUNT'))"
    assert run_program(program).stdout.split() == ["PASSIVE", "1000"]
    assert run_program(program, OMP_WAIT_POLICY="ACTIVE").stdout.split() == ["ACTIVE", "None"]
