"""A broken build rejects entries wholesale, so it must confirm nothing and draft nothing."""

import json
import re

import pytest

from kit.project import edit_json, find_line, key, op
from migrator.dbfiles.solvers import is_tunable, known_parts

FWD = "ConvHipImplicitGemmGroupFwdXdlops"
BWD = "ConvHipImplicitGemmGroupBwdXdlops"
WINOGRAD = "ConvBinWinogradRxSf3x2"
ASM = "ConvAsm1x1U"
NAIVE = "ConvDirectNaiveConvFwd"
NEW = "ConvNew<2-3>"
LINES = 600
NO_CK = "'Xdlops' in solver"
NO_ASSEMBLER = f"solver in {(WINOGRAD, ASM)}"
WARNINGS = [
    "CK grouped conv library not found for device gfx942: libMIOpenCKGroupedConv_gfx942.so",
    "Failed to resolve symbols in CK grouped conv library",
    "CK grouped conv API version mismatch",
]


@pytest.fixture
def mixed(project):
    times = {FWD: 1, BWD: 2, WINOGRAD: 3, ASM: 4, NAIVE: 5}
    return project.write("".join(find_line(key(n), **times) for n in range(1, LINES + 1)))


def listing(batches, solver=FWD):
    rows = (f'{{ key = "{key(n)}", solver = "{solver}" }}' for n in batches)
    return f"{op()}entries = [{', '.join(rows)}]\n"


def log_of(project, machine, rule, **settings):
    project.verify(machine.build({6: rule}, **settings))
    (log,) = project.state("receipts/*/before.log.gz")
    return log


def assert_confirmed(project, code, refusal):
    """Just if `verify` exited with 0."""
    status = project.status()
    expected = ("pending", refusal) if code else ("verified", None)
    assert (status["state"], status["refusal"]) == expected


def drop_whole(project, machine, solver, *others):
    """A migration that takes all of a solver, and a build that rejects just those entries."""
    project.write(find_line(key(1), **dict.fromkeys([solver, *others], 1)))
    project.migration("0001_a", op(solvers=solver))
    return machine.build({6: f"solver == '{solver}'"})


@pytest.mark.parametrize(
    ("solver", "parts", "tunable"),
    [
        ("ConvHipImplicitGemm3DGroupWrwXdlops", ("CK",), True),
        ("ConvHipImplicitGemmFwdXdlops", ("CK",), True),
        ("ConvDepthwiseBwdData2D", ("CK",), True),
        ("ConvHipImplicitGemmForwardV4R4Xdlops", ("none",), True),
        ("ConvHipImplicitGemmWrwV4R4Xdlops", ("none",), True),
        ("ConvAsmImplicitGemmGTCDynamicFwdXdlopsNHWC", ("assembly",), True),
        ("ConvAsmImplicitGemmGTCDynamicFwdXdlops", ("assembly",), False),
        ("TransposedConvBinWinoRxS<3-2>", ("assembly",), True),
        ("TransposedConvWinoFuryRxS<2-3>", ("assembly",), False),
        ("ConvMPBidirectWinograd<3-3>", ("assembly", "GEMM"), False),
        ("ConvWinograd3x3MultipassWrW<1-1-7-2>", ("assembly", "GEMM"), False),
        ("GemmFwdRest", ("GEMM",), False),
        ("ConvMlirIgemmFwdXdlops", ("MLIR",), True),
        ("ConvHipConv", ("hipconv",), True),
        ("fft", ("none",), False),
        ("ConvAsmNew", (), None),
        ("GemmFwdRestless", (), None),
    ],
)
def test_what_is_known_of_a_solver(solver, parts, tunable):
    assert (known_parts(solver), is_tunable(solver)) == (parts, tunable)


@pytest.mark.parametrize(
    ("solver", "kind"),
    [
        ("ConvHipConv", "unsound-build"),
        ("ConvDepthwiseBwdData2D", "unsound-build"),
        (NEW, "unknown-part"),
        ("ConvAsmNew", "unknown-part"),
    ],
)
def test_a_solver_borrows_no_control_from_other_parts(project, machine, solver, kind):
    project.verify(drop_whole(project, machine, solver, NAIVE, ASM), code=1)
    assert project.refusal_kind() == kind


@pytest.mark.parametrize(
    ("others", "code"), [([ASM], 1), (["GemmFwdRest"], 1), ([ASM, "GemmFwdRest"], 0)]
)
@pytest.mark.parametrize("solver", ["ConvWinograd3x3MultipassWrW<3-2>", NEW])
def test_two_parts_need_two_controls(project, machine, solver, others, code):
    project.configure(f'[solvers]\n"{NEW}" = ["GEMM", "assembly"]')
    project.verify(drop_whole(project, machine, solver, NAIVE, *others), code=code)
    assert_confirmed(project, code, "unsound-build")


def test_a_solver_of_no_known_part_lends_no_control(project, machine):
    project.verify(drop_whole(project, machine, "fft", NEW), code=1)
    assert project.refusal_kind() == "unsound-build"


def test_a_solver_of_no_known_part_is_its_own_control(project, machine):
    project.write(find_line(key(1), New=1, K=2) + find_line(key(2), New=1))
    project.migration("0001_a", op(solvers="New", when="n == 1"))
    project.land(machine.build({6: "solver == 'New' and n == 1"}))
    assert project.read() == find_line(key(1), K=2) + find_line(key(2), New=1)


@pytest.mark.parametrize(("part", "code"), [("CK", 0), ("GEMM", 3)])
def test_the_lines_that_the_refusal_shows_teach_the_solver(project, machine, part, code):
    project.verify(drop_whole(project, machine, NEW, FWD), code=1)
    lines = re.findall("`(.*?)`", project.status()["reason"])
    project.configure("\n".join(lines).replace("PART", part))
    project("apply", "--all", code=code)
    assert (NEW in project.read()) == bool(code)


def test_drafting_waits_for_a_solvers_part(project, machine):
    project.write(find_line(key(1), **{NEW: 1, FWD: 2, NAIVE: 3}))
    log = log_of(project, machine, f"solver == '{NEW}'")
    lines = re.findall("`(.*?)`", project.rejects("new", "X", "--from-log", log))
    project.configure("\n".join(lines).replace("PART", "CK"))
    project("new", "X", "--from-log", log)
    project.land(machine)
    assert NEW not in project.read()


@pytest.mark.parametrize("later", ["", f'"{NEW}" = "GEMM"'])
def test_an_event_keeps_the_solvers_that_were_recorded_with_it(project, machine, later):
    project.configure(f'[solvers]\n"{NEW}" = "CK"')
    drop_whole(project, machine, NEW, FWD)
    project.commit().land(machine)
    project.configure(f"[solvers]\n{later}")
    assert project.finding_kinds() == {"outdated-evidence"}
    assert project.status()["state"] == "applied"
    assert "evidence" in project.finding_kinds("--base", "HEAD", code=1)


@pytest.mark.parametrize(("before", "after"), [("", '"CK"'), ('"CK"', '"none"'), ('"CK"', "")])
def test_any_change_to_the_solvers_is_a_weakening(mixed, before, after):
    mixed.configure("[solvers]\n" + (before and f"ConvNew = {before}"))
    mixed.commit().configure("[solvers]\n" + (after and f"ConvNew = {after}"))
    assert "weakened" in mixed.finding_kinds("--base", "HEAD", "--strict", code=1)
    for form in ("text", "markdown", "json"):
        assert "ConvNew" in mixed("diff", "--format", form).out


def test_a_new_receipt_never_has_a_part_guessed(project, machine):
    project.configure(f'[solvers]\n"{NEW}" = "none"')
    project.land(drop_whole(project, machine, NEW, NAIVE))
    project.configure()
    (event,) = project.state("ledger/*apply*")
    edit_json(event, format=2, policy={})
    assert "evidence" in project.finding_kinds(code=1)


def test_a_taught_solver_is_no_misspelling(mixed):
    mixed.migration("0001_a", op(solvers="ConvNew"))
    assert "ConvNew" in mixed("status").err
    mixed.configure('[solvers]\nConvNew = "CK"')
    assert "ConvNew" not in mixed("status").err


@pytest.mark.parametrize(
    "line",
    [
        'ConvNew = "ck"',
        "ConvNew = 1",
        "ConvNew = []",
        'ConvNew = ["CK", "none"]',
        'ConvNew = { part = "CK" }',
        '"ConvNew*" = "CK"',
        f'{FWD} = "none"',
    ],
)
def test_a_bad_solver_line_is_pointed_at(project, line):
    project.configure(f'[solvers]\n{BWD} = "CK"\n{line}')
    assert "migrate.toml:4:" in project.rejects("status")


@pytest.mark.parametrize(
    ("solvers", "rule", "cause"),
    [
        ([FWD], NO_CK, f"{LINES} of the {LINES}"),
        ([FWD, BWD], NO_CK, "control"),
        ([WINOGRAD], NO_ASSEMBLER, "assembler"),
    ],
)
def test_a_build_that_lacks_a_part_confirms_no_drop_of_its_solvers(
    mixed, machine, solvers, rule, cause
):
    mixed.migration("0001_a", op(solvers=solvers))
    assert cause in mixed.verify(machine.build({6: rule}), code=1).text
    assert mixed.refusal_kind() == "unsound-build"


def test_a_whole_solver_can_go_while_the_rest_of_its_part_passes(mixed, machine):
    mixed.migration("0001_a", op(solvers=FWD))
    mixed.land(machine.build({6: f"solver == '{FWD}' or {NO_ASSEMBLER}"}))
    assert FWD not in mixed.read()


def test_entries_that_the_test_skips_are_no_control(project, machine):
    project.configure('[solvers]\nA = "MLIR"')
    project.write(find_line(key(1), A=1, ConvMlirIgemmFwd=2) + find_line(key(1), Hidden=1))
    project.migration("0001_a", op(solvers="A"))
    project.verify(machine.build({6: "solver == 'A'"}), code=1)
    assert project.refusal_kind() == "unsound-build"


def test_an_unknown_solver_needs_no_control(project, machine):
    project.write(find_line(key(1), GemmGone=1, K=2)).migration("0001_a", op(solvers="GemmGone"))
    project.land(machine.build({}, unknown=["GemmGone"]))
    assert project.read() == find_line(key(1), K=2)


@pytest.mark.parametrize("warning", WARNINGS)
def test_the_loaders_warning_voids_the_run_and_its_log(gated, machine, warning):
    assert warning in gated.verify(machine.build(print=f"Warning [Load] {warning}"), code=1).text
    assert gated.refusal_kind() == "unsound-build"
    assert gated("status", "--json").json["dbs"][0]["test"] is None
    (log,) = gated.state("receipts/*/before.log.gz")
    assert warning in gated.rejects("new", "Stale", "--from-log", log, "--sweeping")


@pytest.mark.parametrize(("length", "code"), [(30, 0), (31, 1)])
def test_a_list_may_take_a_twentieth_of_a_solver(mixed, machine, length, code):
    mixed.migration("0001_a", listing(range(1, length + 1)))
    machine.build({6: f"solver == '{FWD}' and n <= {length}"})
    assert ("sweeping" in mixed.verify(machine, code=code).text) == bool(code)
    assert_confirmed(mixed, code, "unsound-build")


@pytest.mark.parametrize(("length", "code"), [(20, 0), (21, 1)])
def test_a_list_may_always_take_twenty(project, machine, length, code):
    project.write("".join(find_line(key(n), A=1, B=2) for n in range(1, 30)))
    project.migration("0001_a", listing(range(1, length + 1), "A"))
    project.verify(machine.build({6: f"solver == 'A' and n <= {length}"}), code=code)
    assert_confirmed(project, code, "unsound-build")


def test_a_long_list_cannot_be_split_into_short_ones(mixed, machine):
    mixed.migration("0001_a", listing(range(1, 21)))
    mixed.migration("0002_b", listing(range(21, 41)))
    mixed.verify(machine.build({6: f"solver == '{FWD}' and n <= 40"}), code=1)
    assert [mixed.status(id)["state"] for id in ("0001", "0002")] == ["verified", "pending"]


def test_a_sweeping_list_has_the_parts_other_solvers_for_its_control(mixed, machine):
    sweep = listing(range(1, 401))
    mixed.migration("0001_a", "sweeping = true", sweep)
    machine.build({6: f"solver == '{FWD}' and n <= 400 or solver == '{BWD}' and n <= 31"})
    mixed.verify(machine, code=1)
    assert mixed.refusal_kind() == "unsound-build"
    assert {"31", "600", "CK"} <= set(mixed.reason().split())

    machine.build({6: f"solver == '{FWD}' and n <= 500"}).install_rocm("10.2.0", "23")
    mixed.verify(machine)
    mixed.migration("0001_a", sweep)
    assert mixed.refusal_kind() == "not-covered"
    mixed.migration("0001_a", "sweeping = true", sweep)
    mixed("apply", "--all")


@pytest.mark.parametrize("flags", [[], ["--sweeping"]])
@pytest.mark.parametrize(("rule", "part"), [(NO_CK, "CK"), (NO_ASSEMBLER, "assembly")])
def test_nothing_is_drafted_from_a_build_that_lacks_a_part(mixed, machine, rule, part, flags):
    log = log_of(mixed, machine, rule)
    assert part in mixed.rejects("new", "X", "--from-log", log, *flags)


def test_a_long_draft_needs_sweeping_and_is_then_confirmed(mixed, machine):
    receipt = log_of(mixed, machine, f"solver == '{FWD}' and n <= 100").parent
    assert "--sweeping" in mixed.rejects("new", "X", "--from-log", receipt, "--list")
    mixed("new", "X", "--from-log", receipt, "--list", "--sweeping")
    mixed.land(machine)
    mixed("check", "--strict")
    assert "--from-log" in mixed.rejects("new", "Y", "--sweeping")


def test_a_receipt_holds_the_counts_behind_its_controls(mixed, machine):
    mixed.migration("0001_a", listing([1, 2]))
    mixed.verify(machine.build({6: f"solver == '{FWD}' and n <= 2"}))
    receipt = json.loads(mixed.state("receipts/*/receipt.json")[0].read_text())["predicate"]
    others = dict.fromkeys([BWD, WINOGRAD, ASM, NAIVE], LINES)
    assert receipt["unmatched"] == others | {FWD: LINES - 2}
    assert receipt["trials"][0]["claims"][0]["listed"] == {FWD: 2}
