"""What people really paste: driver commands, run-time warnings, and logs from e-mails."""

import bz2
import io
import re
import shlex
import textwrap
import zipfile

import pytest

from kit import reference
from kit.project import find_line, key, op, perf_line
from migrator import Selection, open_workspace
from migrator.drafting.log_failures import failures_by_db
from migrator.errors import InputError
from migrator.evidence.methods.numerics.driver import driver_arguments
from migrator.review.logged_commands import shapes_of_commands
from migrator.review.why_input import mentions_in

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


SMALL = "-n 2 -c 6 -H 10 -W 8 -k 4 -u 2 -v 2"
LOGGED = "MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver"


def small_key(first, last, end):
    return f"{first}-3x3-{last}-2-0x0-2x2-1x1-0-NCHW-{end}"


def held_keys(project, text):
    """The keys that `why` explains, each with the DBs that have a line for it."""
    result = project("why", text, "--json").json
    return {
        each["key"]: [db["db"] for db in each["dbs"] if db["entries"]]
        for each in (result, *result["more"])
    }


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (f"conv {SMALL} -m trans -F 1", small_key("6-10-8", "4-21-17", "FP32-B")),
        (f"conv {SMALL} -m trans -F 2 -Y 1", small_key("4-22-17", "6-10-8", "FP32-F")),
        (f"conv {SMALL} -m trans -F 4 -g 2", small_key("6-10-8", "4-21-17", "FP32-W_g2")),
        (f"{LOGGED} conv {SMALL} -m trans -g 2 -F 4", small_key("6-10-8", "8-21-17", "FP32-W_g2")),
        (f"conv {SMALL} -F 1 -M 0", small_key("6-10-8", "4-4-3", "FP32-F_cxTF32")),
        (f"conv {SMALL} -F 1 -M 1", small_key("6-10-8", "4-4-3", "FP32-F")),
        (f"convfp16 {SMALL} -F 1 -M 0", small_key("6-10-8", "4-4-3", "FP16-F")),
        (
            f"MIOPEN_TF32_OVERRIDE=1 MIOpenDriver conv {SMALL} -F 1",
            small_key("6-10-8", "4-4-3", "FP32-F_cxTF32"),
        ),
        (f"convint8 {SMALL} -F 1", small_key("6-10-8", "4-4-3", "INT8INT8INT32-F")),
        (f"convint8 {SMALL} -F 2", small_key("4-4-3", "6-10-8", "INT32INT8INT8-B")),
        (f"convfp16 {SMALL} -F 2 -U fp8", small_key("4-4-3", "6-10-8", "FP16-B_coFP8")),
    ],
)
def test_a_command_gives_the_key_that_it_runs(tuned, command, expected):
    assert list(held_keys(tuned, command)) == [expected]


def test_a_tf32_command_has_the_fp32_key_only_on_a_gpu_without_tf32(project):
    plain = small_key("6-10-8", "4-4-3", "FP32-F")
    project.write(find_line(plain, A=1)).write(find_line(plain, A=1), db="gfx90a68")
    command = f"conv {SMALL} -F 1 -M 0"
    assert held_keys(project, command) == {f"{plain}_cxTF32": [], plain: ["gfx90a68"]}
    assert project("why", command, "--json").json["held"] == {"gfx90a68": 1, "gfx942130": 0}


@pytest.mark.parametrize(
    ("command", "other"),
    [
        (f"convint8 {SMALL} -F 1", small_key("6-10-8", "4-4-3", "INT8-F")),
        (f"{LOGGED} conv {SMALL} -m trans -F 1", small_key("6-10-8", "4-22-18", "FP32-B")),
    ],
)
def test_a_key_that_a_command_may_have_had_is_shown_where_it_is_held(project, command, other):
    project.write(find_line(other, A=1))
    assert list(held_keys(project, command).items())[1:] == [(other, ["gfx942130"])]


def test_only_the_drivers_own_int8_key_has_a_command():
    assert driver_arguments(key(1, dtype="INT8INT8INT32"))[0] == "convint8"
    assert driver_arguments(key(1, dtype="INT8")) is None


def model_log(batches):
    rows = [f"{LOGGED} {COMMAND.replace('-n 1', f'-n {n}')} -M 1\n------ step\n" for n in batches]
    return "".join(rows)


def test_a_models_log_gives_the_shapes_that_each_db_has(two_dbs, tmp_path):
    two_dbs.write(find_line(key(8), B=1), db="gfx950100")
    log = tmp_path / "model.log"
    log.write_text(model_log([*range(1, 9)] * 2) + f"{LOGGED} convfp16 -n 3 -c")
    expected = {key(n): ["gfx942130"] * (n <= 3) + ["gfx950100"] * (n == 8) for n in range(1, 9)}
    assert held_keys(two_dbs, log) == held_keys(two_dbs, log.read_text()) == expected
    result = two_dbs("why", log, "--json").json
    assert (result["shapes"], result["held"]) == (8, {"gfx942130": 3, "gfx950100": 1})
    assert len(result["notes"]) == 1
    assert all(each in two_dbs("why", log).out for each in expected)


def hard_wrapped(text, width):
    return "\n".join(re.findall(f".{{1,{width}}}", text)) + "\n"


@pytest.mark.parametrize("prefix", [LOGGED, "/opt/rocm/bin/MIOpenDriver"])
def test_commands_are_read_wherever_a_terminal_broke_them(prefix):
    log = model_log([12, 345]).replace(LOGGED, prefix)
    for width in range(40, 150):
        assert list(mentions_in(hard_wrapped(log, width)).shapes) == [key(12), key(345)], width


def test_an_invalid_alternate_record_is_found_like_a_config(tuned):
    warning = WARNING.replace("Invalid config", "Invalid alternate record")
    assert list(held_keys(tuned, warning)) == [key(1)]


@pytest.mark.parametrize("caller", ["[GetSolutions] ", "[GetSolutionsFallback WTI] ", ""])
def test_a_workspace_warning_leads_to_the_entries_that_need_as_much(tuned, caller):
    tuned.write(tuned.read() + find_line(key(2), B=1).replace(",100,", ",4096,"))
    warning = (
        f"MIOpen(HIP): Warning [IsEnoughWorkspace] {caller}Solver <B>, workspace required: 4096, "
        "provided ptr: 0 size: 0"
    )
    assert list(held_keys(tuned, warning)) == [key(2)]
    result = tuned("why", warning.replace("4096", "77"), "--json").json
    assert result["key"] == ""
    assert len(result["notes"]) == 2 + ("Fallback" in caller)


@pytest.mark.parametrize(
    ("path", "named"),
    [
        ('"share/miopen/db/gfx1151_20.HIP.fdb.txt"', "older name .* gfx115128"),
        (r'"C:\\My ROCm\\bin\\gfx1151_20.HIP.fdb.txt"', "older name .* gfx115128"),
        ("/opt/rocm/db/gfx115128.HIP.fdb.txt", "is here"),
        ("/opt/rocm/db/gfx115128.db.txt", "has no gfx115128.db.txt"),
        ("/opt/rocm/db/gfx1151_16.HIP.fdb.txt", "nearest is gfx115128"),
        ("/opt/rocm/db/gfx1103_6.HIP.fdb.txt", "No DB here is for a gfx1103"),
        ("/home/u/gfx1151_20.HIP.3_5_1_ab.ufdb.txt", "user DB"),
        ('""', "no convolution"),
    ],
)
def test_an_unreadable_file_is_set_beside_the_dbs(project, path, named):
    project.write(find_line(key(1), A=1), db="gfx115128")
    warning = f"MIOpen(HIP): Warning [ParseAndLoadDb] File is unreadable: {path}\nnext line"
    (note,) = project("why", warning, "--json").json["notes"]
    assert re.search(named, note)


SOLVERS = ["ConvBinWinogradRxSf2x3g1", "GemmFwdRest", "ConvHipImplicitGemmGroupFwdXdlops"]
FAILED = {(key(n), solver) for n, solver in enumerate(SOLVERS, 1)}
CONSOLE = 'FDB: "/db/gfx942130.HIP.fdb.txt"\n' + "".join(
    "/src/test/gtest/db_sync.cpp:776: Failure\n"
    f"[1] Solver is not applicable fdb-key:{each} Solver: {solver}\n"
    for each, solver in sorted(FAILED)
)


@pytest.fixture
def named_solvers(project):
    return project.write(
        "".join(find_line(each, **dict.fromkeys(SOLVERS, 1)) for each, _ in FAILED)
    )


def failures_in(project, data, name="log"):
    path = project.root.with_name(name)
    path.write_bytes(data)
    (failures,) = failures_by_db(open_workspace(project.root), path, Selection()).values()
    return sorted(failure.entry for failure in failures)


def test_a_log_is_read_wherever_a_terminal_broke_it(named_solvers):
    for width in range(41, 150):
        log = "It fails like this:\n" + hard_wrapped(CONSOLE, width).replace("\n", "\r\n")
        assert failures_in(named_solvers, log.encode()) == sorted(FAILED), width


def test_the_longest_line_of_a_whole_log_is_joined_to_nothing(named_solvers):
    assert failures_in(named_solvers, f"{CONSOLE}make: Error 1\n".encode()) == sorted(FAILED)


def test_a_solvers_name_that_is_cut_off_is_never_drafted(named_solvers):
    log = named_solvers.root.with_name("log")
    log.write_text(CONSOLE[:-9])
    assert "'ConvHipImplicitGemmGroupF'" in named_solvers.rejects("new", "Cut", "--from-log", log)


def test_a_log_archive_is_read_file_by_file(named_solvers):
    archive = io.BytesIO()
    stamped = "\ufeff" + textwrap.indent(CONSOLE, "2026-09-01T10:00:00.1234567Z ")
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as files:
        files.writestr("0_build.txt", "Building")
        files.writestr("1_test.txt", stamped)
        files.writestr("test/4_Run DBSync.txt", stamped)
    assert failures_in(named_solvers, archive.getvalue(), "logs.zip") == sorted(FAILED)

    for data, problem in [
        (archive.getvalue()[:-30], "zip archive"),
        (bz2.compress(b"x"), "packed"),
    ]:
        with pytest.raises(InputError, match=problem):
            failures_in(named_solvers, data)
    named_solvers.configure(f"max_unpacked_bytes = {len(stamped) * 2}")
    with pytest.raises(InputError, match="limit"):
        failures_in(named_solvers, archive.getvalue())


def test_a_message_that_has_lost_its_solver_is_counted(named_solvers):
    assert "1 message cut off" in draft(named_solvers, CONSOLE[: CONSOLE.rindex(" Solver:")])
