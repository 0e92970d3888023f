"""What people really paste: driver commands, run-time warnings, and logs from e-mails."""

import shlex
import textwrap

import pytest

from kit import reference
from kit.project import find_line, key, op, perf_line
from migrator.evidence.methods.numerics.driver import driver_arguments
from migrator.review.logged_commands import shapes_of_commands

OPTIONS = "convfp16 -n 1 -c 1024 -H 162 -W 92 -k 1024 -y 3 -x 3 -p 1 -q 1 -j 1 -m conv -t 1"
COMMAND = f"{OPTIONS} -F 1"
CONFIG = "Kernel<64, Scheduler: Intrawave>+2"
WARNING = (
    "MIOpen(HIP): Warning [FindSolutionImpl] Invalid config loaded from Perf Db: "
    f"A: {CONFIG}. Performance may degrade."
)


@pytest.fixture
def tuned(project):
    return project.write(find_line(key(1), A=1, B=2), perf_line(key(1), A=CONFIG))


@pytest.mark.parametrize(
    "text",
    [
        COMMAND,
        f"$ MIOPEN_FIND_MODE=1 ./bin/MIOpenDriver {COMMAND} 2>&1 | tee -a out",
        f"MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver {COMMAND}\nMIOpen: more",
        f"MIOpenDriver.exe {COMMAND}".replace(" -k", " \\\r\n  -k"),
        f"> MIOpenDriver {COMMAND}".replace(" -k", "\n> -k"),
        f"`MIOpenDriver {COMMAND}`",
        COMMAND.replace("-n", "--batchsize"),
        WARNING,
        textwrap.indent(textwrap.fill(WARNING, 30), "> "),
        WARNING.removesuffix(" Performance may degrade."),
    ],
)
def test_why_finds_the_key_and_its_sizes(tuned, text):
    result = tuned("why", text, "--json").json
    assert result["key"] == key(1)
    assert result["sizes"]["max_elements"] == reference.describe(key(1))["max_elements"]
    assert result["dbs"][0]["entries"][0]["config"] == CONFIG


def test_an_unquoted_command_keeps_its_own_j(tuned):
    words = COMMAND.replace("-j 1", "-j 2").split()
    assert "-1x1-1x2-0-NCHW" in tuned("why", "MIOpenDriver", *words, "--json").json["key"]


def test_a_command_with_no_direction_stands_for_all_three(tuned):
    shown = tuned("why", OPTIONS).out
    assert all(key(1, direction) in shown for direction in "FBW")


def test_every_sample_key_comes_back_from_its_command(project):
    keys = {entry["key"] for entry in reference.entries(*project.add_sample(project.db).texts())}
    commands = {each: " ".join(words) for each in keys if (words := driver_arguments(each))}
    assert len(commands) > len(keys) / 2
    assert list(shapes_of_commands("\n".join(commands.values()))[0]) == list(commands)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (f"{COMMAND} -m transposed", "mode"),
        (f"{COMMAND} -z same", "pad_mode"),
        (f"MIOpen(HIP): Command [LogCmdConvolution] {OPTIONS}", "cut off"),
        (COMMAND.replace("-c 1024", "-c 10\n24", 1)[:30], "cannot be read"),
        ("MIOpen(HIP): Warning [BuildHip] no compiler", "BuildHip"),
        (f"{COMMAND} -n $BATCH", "batchsize"),
        (f"{COMMAND} -u 0", "valid"),
        (f"{COMMAND} -H 0 -p 0", "valid"),
        (COMMAND.replace("-c 1024", "-c 1,024"), "'1,024'"),
        (COMMAND.replace("-c 1024", "-c 10 24"), "cannot be read"),
        (COMMAND.replace("-c", "\N{EN DASH}c"), "cannot be read"),
        (WARNING.replace("+2", "+4"), "--dbs"),
    ],
)
def test_what_cannot_be_placed_says_why(tuned, text, problem):
    assert problem in tuned.rejects("why", text)


def test_a_warning_finds_an_entry_that_has_been_removed(tuned, machine):
    tuned.migration("0001_a", op(solvers="A"))
    tuned.write(tuned.read() + find_line(key(2), B=1)).land(machine.build({8: "solver == 'A'"}))
    assert tuned.why(WARNING)["changes"][0]["migration"] == "0001_a"


def test_a_config_on_many_keys_leads_to_a_query(project):
    keys = [key(n) for n in range(1, 9)]
    find = "".join(find_line(each, A=1) for each in keys)
    project.write(find, "".join(perf_line(each, A=CONFIG) for each in keys))
    assert project("why", WARNING, "--json").json["omitted"] == 5
    _, *query = shlex.split(project("why", WARNING).out.splitlines()[-1])
    assert project(*query, "--json").json["dbs"][0]["count"] == 8


def failure(n, db):
    return (
        f"[1] Invalid perf config found fdb-key:{key(n)}, Solver: A:{CONFIG} "
        f"pdb-select-query:  Loading 2x from C:\\My ROCm\\{db}.db.txt\n"
    )


def draft(project, text, *flags, code=0):
    log = project.root.with_name("paste.txt")
    log.write_text(text)
    return project("new", "Pasted", "--from-log", log, *flags, code=code).text


@pytest.fixture
def two_dbs(project):
    find = "".join(find_line(key(n), A=1, B=2) for n in (1, 2, 3))
    perf = "".join(perf_line(key(n), A=CONFIG) for n in (1, 2, 3))
    return project.write(find, perf).write(find, perf, "gfx950100")


@pytest.mark.parametrize("marks", ["", "> ", "> > ", ">> "])
def test_each_message_goes_to_the_db_in_its_path(two_dbs, marks):
    log = failure(1, "gfx942130") + failure(2, "gfx950100") + failure(3, "gfx950100")
    draft(two_dbs, textwrap.indent(log.replace(" Intra", "\nIntra"), marks))
    assert [two_dbs.status(db=db)["entries"] for db in ("gfx942130", "gfx950100")] == [1, 2]


def test_another_dbs_failures_are_never_drafted(two_dbs):
    only = ["--db", "gfx942130"]
    assert "gfx950100" in draft(two_dbs, failure(1, "gfx950100"), *only, code=2)
    by_parameter = (
        f"Solver is not applicable fdb-key:{key(1)} Solver: A\n"
        '[  FAILED  ] x/10, where GetParam() = ("gfx1201", 0)'
    )
    assert "gfx1201" in draft(two_dbs, by_parameter, *only, code=2)
    result = draft(two_dbs, failure(1, "gfx942130") + failure(2, "gfx120140"))
    assert "gfx120140" in result
    assert two_dbs.status()["entries"] == 1


def test_a_failure_that_may_be_either_gpus_is_not_guessed_at(two_dbs):
    log = failure(1, "gfx942130") + failure(2, "gfx950100")
    log += f"Solver is not applicable fdb-key:{key(3)} Solver: B\n"
    assert key(3) in draft(two_dbs, log, "--db", "gfx942130", code=2)
