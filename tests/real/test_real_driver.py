"""Numerics evidence and `why` against MIOpen's own driver: Debian's build, on a stub device."""

import os
import re
import subprocess

import pytest

from kit import reference
from kit.project import op
from kit.real_miopen import (
    CK,
    items_of,
    key_of,
    receipt_classes,
    receipt_logs,
)

GEMM_1X1 = "GemmFwd1x1_0_1"


def suspect(project, lines, solver):
    """A numerics migration for the solver, on its smallest line that the stub GEMM can run."""
    candidates = []
    for line in lines.with_solver(solver):
        if f"-0x0-1x1-1x1-0-NCHW-FP32-F={GEMM_1X1}:" in line:
            candidates.append(line)
    smallest = min(candidates, key=lambda line: reference.describe(key_of(line))["max_elements"])
    project.accept("simulated")
    project.write(*lines.pair([smallest], with_ck=True))
    project.migration("0001_wrong", 'evidence = "numerics"', op(solvers=solver))


def test_a_wrong_gemm_is_read_as_having_run_and_failed(project, miopen, lines):
    """Only the successor holds it back: every other solver needs a kernel, and none can run."""
    suspect(project, lines, GEMM_1X1)
    successor = items_of(project.read())[1].partition(":")[0]
    miopen.stub(gemm="wrong")
    miopen.verify_numerics(project, code=1)

    wrong = [log for log in receipt_logs(project) if f"/{GEMM_1X1}\n" in log]
    assert len(wrong) == 3
    assert all("Forward Convolution FAILED" in log for log in wrong)
    assert project.refusal_kind() == "fails-afterwards"
    assert successor in project.reason()
    assert receipt_classes(project) == {"simulated"}


def test_a_correct_gemm_is_refused(project, miopen, lines):
    suspect(project, lines, GEMM_1X1)
    miopen.verify_numerics(project, code=1)
    assert project.refusal_kind() == "not-needed"


def test_an_unbuilt_solver_is_refused_although_its_successor_verifies(project, miopen, lines):
    suspect(project, lines, CK)
    miopen.verify_numerics(project, code=1)
    logs = "".join(receipt_logs(project))
    assert "Forward Convolution FAILED" in logs
    assert "Forward Convolution Verifies OK" in logs
    assert project.refusal_kind() == "unsound-build"


@pytest.mark.parametrize(
    "command",
    [
        "conv -n 2 -c 8 -k 4 -F 1",
        "convfp16 -n 2 -c 8 -H 9 -W 7 -k 4 -y 3 -x 1 -p 1 -u 2 -l 2 -g 2 -F 2",
        "convbfp16 --batchsize 1 -c 4 -k 4 -H 8 -W 8 -I NHWC -f NHWC -O NHWC -F 4",
        "conv -n 1 -c 2 -k 2 --spatial_dim 3 --in_d 5 -H 6 -W 7 --pad_d 1 -F 1",
    ],
)
def test_why_reads_a_driver_command_as_the_driver_does(project, miopen, tmp_path, command):
    variables = {"MIOPEN_LOG_LEVEL": "6", "MIOPEN_ENABLE_LOGGING_CMD": "1"}
    done = subprocess.run(
        [miopen.launcher, miopen.driver, *command.split(), "-V", "0", "-i", "1"],
        env=os.environ | variables | {"MIOPEN_USER_DB_PATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    logged = next(row for row in done.stderr.splitlines() if "LogCmd" in row)
    looked_for = set(re.findall(r"Looking for key (\S+-[FBW]\S*) in", done.stderr))
    for text in (command, logged):
        assert {project("why", text, "--json").json["key"]} == looked_for
