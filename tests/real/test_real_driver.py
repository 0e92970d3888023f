"""Numerics evidence and `why` against MIOpen's own driver: Debian's build, on a stub device."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from kit import reference
from kit.project import find_line, op
from kit.real_miopen import (
    CK,
    items_of,
    key_of,
    receipt_classes,
    receipt_logs,
)
from migrator.evidence.methods.numerics.driver import Outcome, read_outcome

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


def test_a_driver_with_an_int8_output_says_nothing_of_an_int32_one(project, miopen):
    key = "8-8-8-1x1-4-8-8-2-0x0-1x1-1x1-0-NCHW-INT8INT8INT32-F"
    project.accept("simulated")
    project.write(find_line(key, GemmFwdRest=1, ConvDirectNaiveConvFwd=2), "")
    project.migration("0001_wrong", 'evidence = "numerics"', op(solvers="GemmFwdRest"))
    miopen.verify_numerics(project, code=1)
    logs = [log for log in receipt_logs(project) if "Looking for key" in log]
    assert {looked_for(log).pop() for log in logs} == {key.replace("INT8INT32", "")}
    assert {read_outcome(log, key, None) for log in logs} == {Outcome.NO_VERDICT}


@pytest.mark.parametrize(
    "command",
    [
        "conv -n 2 -c 8 -k 4 -F 1",
        "convfp16 -n 2 -c 8 -H 9 -W 7 -k 4 -y 3 -x 1 -p 1 -u 2 -l 2 -g 2 -F 2",
        "convbfp16 --batchsize 1 -c 4 -k 4 -H 8 -W 8 -I NHWC -f NHWC -O NHWC -F 4",
        "conv -n 1 -c 2 -k 2 --spatial_dim 3 --in_d 5 -H 6 -W 7 --pad_d 1 -F 1",
        "conv -n 2 -c 6 -H 10 -W 8 -k 4 -p 1 -u 2 -v 2 -m trans -F 1",
        "convfp16 -n 2 -c 6 -H 10 -W 8 -k 4 -u 2 -l 2 -m trans -g 2 -I NHWC -F 2",
        "conv -n 1 -c 2 -k 4 --spatial_dim 3 --in_d 5 -H 6 -W 7 -u 2 -m trans -F 4",
    ],
)
def test_why_reads_a_driver_command_as_the_driver_does(project, miopen, tmp_path, command):
    log = verbose_log(miopen, tmp_path, command)
    for text in (command, logged_command(log)):
        assert {project("why", text, "--json").json["key"]} == looked_for(log)
    assert project("why", log, "--json").json["shapes"] == 1


@pytest.mark.parametrize(
    "command",
    [
        # This release's driver has an INT8 output, where today's has INT32.
        "convint8 -n 2 -c 8 -H 8 -W 8 -k 4 -F 1",
        "conv -n 2 -c 6 -H 10 -W 8 -k 4 -u 2 -v 2 -m trans -Y 1 -X 1 -g 2 -F 1",
    ],
)
def test_why_finds_the_line_of_a_command_that_leaves_its_key_open(
    project, miopen, tmp_path, command
):
    log = verbose_log(miopen, tmp_path, command)
    (key,) = looked_for(log)
    project.write(find_line(key, A=1))
    for text in (command, logged_command(log)):
        assert project("why", text, "--json").json["held"] == {project.db: 1}


def test_why_reads_cast_types_as_the_driver_does(project, miopen, tmp_path):
    command = "convfp16 -n 2 -c 8 -k 4 -U fp8 -R fp8 -T bf8 -F 2"
    key = project("why", command, "--json").json["key"]
    assert {key} == looked_for(verbose_log(miopen, tmp_path, command))


@pytest.mark.parametrize("first", ["GemmFwdRest", GEMM_1X1])
def test_a_legacy_item_is_hidden_by_its_solver_and_not_by_its_algorithm(miopen, tmp_path, first):
    command = "conv -n 2 -c 8 -H 8 -W 8 -k 4 -y 1 -x 1 -F 1 -S 0"
    log = verbose_log(miopen, tmp_path, command)
    (key,) = looked_for(log)
    items = [f"miopenConvolutionFwdAlgoGEMM:{name},1,0,rocBlas,x" for name in (first, GEMM_1X1)]
    user_db = re.search(r'unreadable: "(.*ufdb.txt)"', log)[1]
    Path(user_db).write_text(f"{key}={';'.join(items)}\n")
    assert ("Duplicate ID" in verbose_log(miopen, tmp_path, command)) == (first == GEMM_1X1)


def verbose_log(miopen, user_dbs, command):
    variables = {"MIOPEN_LOG_LEVEL": "6", "MIOPEN_ENABLE_LOGGING_CMD": "1"}
    done = subprocess.run(
        [miopen.launcher, miopen.driver, *command.split(), "-V", "0", "-i", "1"],
        env=os.environ | variables | {"MIOPEN_USER_DB_PATH": str(user_dbs)},
        capture_output=True,
        text=True,
    )
    return done.stderr


def logged_command(log):
    return next(row for row in log.splitlines() if "LogCmd" in row)


def looked_for(log):
    return set(re.findall(r"Looking for key (\S+-[FBW]\S*) in", log))
