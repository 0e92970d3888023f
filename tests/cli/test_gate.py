"""`check --base`, row by row: an omission fails, and there is an honest way to green."""

import json
import shlex
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import pytest

from kit.project import find_line, key, op, perf_line

DB, OTHER = "gfx942130", "gfx950100"
LINES = [find_line(key(n), A=n, B=10 + n, C=20 + n) for n in range(1, 5)]
FIND = "".join(LINES)
PERF = "".join(perf_line(key(n), A="x", B="y") for n in range(1, 5))
GATE = op(solvers="A", when="n == 1 or n == 9")
BUILD = {6: "solver == 'A' and (n == 1 or n == 9)"}
LATER = date.today() + timedelta(days=9)
EARLIER = date.today() - timedelta(days=9)


def defer(*dbs, until=LATER):
    return f'[[defer]]\narchs = {json.dumps(dbs)}\nuntil = {until}\nreason = "No runner."\n'


def check(project, *flags, base="HEAD"):
    """Its findings, with which the exit code has to agree."""
    result = project("check", "--json", *flags, *(["--base", base] if base else []), code=None)
    findings = result.json["findings"]
    assert result.code == any(finding["severity"] == "error" for finding in findings)
    return findings


def errors(project, *flags, **options):
    findings = check(project, *flags, **options)
    return {(each["kind"], each["db"]) for each in findings if each["severity"] == "error"}


def refresh(project, find=None, perf=None):
    project.write(find, perf)("adopt", "--db", DB)


def without_a(line):
    name, _, items = line.partition("=")
    return f"{name}={items.partition(';')[2]}"


@pytest.fixture
def repo(project, machine):
    machine.build(BUILD)
    project.write(FIND, PERF).write(FIND, PERF, db=OTHER)
    project("adopt", "--all")
    return project.commit()


@pytest.fixture
def deferred(repo):
    repo.migration("0001_gate", GATE, defer(DB, OTHER))
    return repo.commit()


def test_a_db_that_is_left_behind_fails_until_it_is_cleaned_or_deferred(repo, machine):
    path = repo.migration("0001_gate", GATE)
    assert errors(repo) == {("left-behind", DB), ("left-behind", OTHER)}
    repo.verify(machine)
    assert ("left-behind", DB) in errors(repo)
    repo("apply", "--db", DB)

    (finding,) = check(repo)
    assert finding["db"] == OTHER
    assert finding["paste"] in repo("check", "--base", "HEAD", code=1).out
    path.write_text(f"{path.read_text()}\n{finding['paste']}\n")

    assert check(repo, "--strict")[0]["kind"] == "deferral"
    assert errors(repo, "--strict") == errors(repo, "--strict", base=None) == set()
    assert repo.status(db=DB)["state"] == "applied"


def test_a_deferral_is_no_evidence_and_its_work_stays_listed(deferred):
    assert deferred.refusal_kind() == "no-evidence"
    assert deferred.status()["deferred_until"] == str(LATER)
    jobs = deferred("fleet", "--json").json["include"]
    assert [job["deferred_until"] for job in jobs] == [str(LATER)] * 2


@pytest.mark.parametrize("deferral", [defer(DB), defer(DB) + defer(OTHER, until=EARLIER)])
def test_a_deferral_has_to_cover_the_db_and_the_day(repo, deferral):
    repo.migration("0001_gate", GATE, deferral)
    assert {db for _, db in errors(repo)} == {OTHER}


def test_work_that_waited_in_the_base_is_no_omission_of_this_change(repo):
    repo.migration("0001_gate", GATE)
    refresh(repo.commit(), FIND + find_line(key(5), A=1), PERF + perf_line(key(5), A="x"))
    assert errors(repo) == set()


def test_a_revert_leaves_its_migration_waiting(repo, machine):
    repo.migration("0001_gate", 'archs = ["gfx942"]', GATE)
    repo.land(machine)
    repo.commit()("revert", "1", "--all")
    assert errors(repo) == {("left-behind", DB)}


def test_work_that_no_test_can_confirm_needs_no_deferral(repo):
    repo.write(find_line(key(1), ConvMlirIgemmFwd=1, B=2)).commit()
    repo.migration("0001_gate", op(solvers="ConvMlirIgemmFwd"))
    assert repo.status()["state"] == "unverifiable"
    assert errors(repo) == set()


def test_a_migration_can_be_committed_before_it_is_verified(repo):
    repo.migration("0001_gate", GATE)
    repo.git("add", "-A")
    assert errors(repo, "--staged", base=None) == set()


def test_adopting_the_tool_with_old_debt_is_one_change(project):
    (project.root / "migrate.toml").unlink()
    project.add_sample(DB, OTHER).commit()("init", "--with-known-gates")
    project("adopt", "--all")
    project.paste_deferrals("--base", "HEAD")
    assert project("check", "--base", "HEAD", "--strict", "--json").json["warnings"] == []


@pytest.mark.parametrize("until", [LATER, EARLIER])
def test_a_deferral_can_be_removed_only_with_its_work(repo, machine, until):
    repo.migration("0001_gate", GATE, defer(DB, OTHER, until=until))
    repo.commit().migration("0001_gate", GATE, defer(OTHER, until=until))
    assert errors(repo) == {("deferral-removed", DB)}
    repo.land(machine)
    assert errors(repo) == set()


def test_an_expired_deferral_fails_the_nightly_and_no_unrelated_change(repo):
    repo.migration("0001_gate", GATE, defer(DB, OTHER, until=EARLIER))
    refresh(repo.commit(), FIND.replace("B:14,", "B:15,"))
    assert errors(repo, base=None) == {("overdue", DB), ("overdue", OTHER)}
    assert errors(repo) == set()

    repo.migration("0001_gate", GATE, defer(DB, OTHER))
    assert check(repo)[0]["kind"] == "deferral"
    assert errors(repo, base=None) == set()


@pytest.mark.parametrize(
    ("standing", "kind"),
    [("pending", "more-entries"), ("deferred", "more-entries"), ("applied", "regressed")],
)
def test_more_entries_that_a_migration_matches_fail(repo, machine, standing, kind):
    repo.migration("0001_gate", GATE, defer(DB, OTHER) if standing == "deferred" else "")
    if standing == "applied":
        repo.land(machine)
    find, perf = repo.commit().texts()
    refresh(repo, find + find_line(key(9), A=1, B=2), perf + perf_line(key(9), A="x", B="y"))
    assert errors(repo) == {(kind, DB)}
    repo.land(machine)
    assert errors(repo) == set()


def test_a_new_db_is_cleaned_or_deferred_like_any_other(deferred):
    deferred.write(FIND, PERF, db="gfx942e4")
    assert errors(deferred) == {("new-file", "gfx942e4")}
    deferred.migration("0001_gate", GATE, defer("gfx942", OTHER))
    assert errors(deferred) == set()
    assert deferred.status(db="gfx942e4")["state"] == "pending"


@pytest.mark.parametrize(
    "find",
    [
        FIND.replace(LINES[1], without_a(LINES[1])),
        FIND.replace(LINES[1], without_a(LINES[1])).replace("B:14,", "B:15,"),
        FIND.replace(LINES[1], find_line(key(2), D=1, B=12, C=22)),
    ],
)
def test_a_clean_up_with_no_migration_fails_whatever_its_reason(repo, find):
    repo.write(find)("adopt", "--db", DB, "--reason", "Trust me.")
    assert errors(repo) == {("clean-up", DB)}


def test_a_config_that_is_taken_by_hand_fails(repo):
    refresh(repo, perf=PERF.replace("A:x;", "", 1))
    assert errors(repo) == {("clean-up", DB)}


@pytest.mark.parametrize(("keeps_the_file", "kind"), [(True, "outside"), (False, "clean-up")])
def test_the_result_of_plan_cannot_be_copied_in(repo, keeps_the_file, kind):
    path = repo.migration("0001_gate", GATE, defer(OTHER))
    find, perf = repo.planned_texts()
    if not keeps_the_file:
        path.unlink()
    refresh(repo, find.replace("B:14,", "B:15,"), perf)
    assert errors(repo) == {(kind, DB)}


def test_lines_may_be_tuned_again_or_added(deferred):
    retuned = FIND.replace(LINES[1], find_line(key(2), B=7, C=8))
    perf = PERF.replace(perf_line(key(2), A="x", B="y"), perf_line(key(2), B="y"))
    refresh(deferred, retuned + find_line(key(5), B=1), perf + perf_line(key(5), B="z"))
    assert errors(deferred, "--strict") == set()


LOSSES = {
    "find lines": lambda repo: repo.write(LINES[0]),
    "every line": lambda repo: repo.write("", ""),
    "perf lines": lambda repo: repo.write(perf=perf_line(key(1), A="x", B="y")),
    "the perf-db": lambda repo: repo.path("db").unlink(),
    "the DB": lambda repo: [repo.path(kind).unlink() for kind in ("HIP.fdb", "db")],
}


@pytest.mark.parametrize("loss", LOSSES)
def test_lost_lines_and_files_need_a_reason_with_which_the_report_leads(repo, loss):
    LOSSES[loss](repo)
    repo("adopt", "--all")
    (finding,) = [each for each in check(repo) if each["severity"] == "error" and each["db"]]
    assert finding["kind"] == "lost"

    repo(*shlex.split(finding["next_step"].split("`")[1].replace("WHY", "Old shapes."))[1:])

    findings = check(repo)
    assert "error" not in {each["severity"] for each in findings}
    assert findings[0]["kind"] == "declared-loss"
    assert "Old shapes" in repo("diff", "--format", "markdown").out.partition("| DB |")[0]


def test_a_reason_does_not_cover_a_later_loss(repo):
    repo.write("".join(LINES[:3]))("adopt", "--db", DB, "--reason", "One old shape.")
    refresh(repo, LINES[0])
    assert errors(repo) == {("lost", DB)}


def test_a_reason_does_not_excuse_a_line_that_a_migration_matches(deferred):
    deferred.write("".join(LINES[1:]))("adopt", "--db", DB, "--reason", "An old shape.")
    assert errors(deferred) == {("outside", DB)}


def test_an_import_has_not_regressed_by_a_declared_loss(repo, machine):
    (repo.root / "migrations/new.txt").write_text(find_line(key(5), C=1))
    repo.migration("0001_import", 'archs = ["gfx942"]', op("import", files=["new.txt"]))
    repo.land(machine.build({}))
    refresh(repo.commit(), FIND)
    assert repo.status()["state"] == "regressed"
    repo("adopt", "--db", DB, "--reason", "An old shape.")
    assert repo.status()["state"] == "applied"
    assert errors(repo) == set()


RETIREMENT = 'reason = "Unmaintained."\nevidence = "retirement"\nmax_slowdown = inf'
# Each is the base's settings and migration, what the change makes of them, and the build.
WEAKENINGS = {
    "signers": ('[evidence]\nsigners = "signers"', GATE, "", GATE, BUILD),
    "pin": ('[evidence]\ntoolchain = { rocm = "9.*" }', GATE, "", GATE, BUILD),
    "solvers": (
        '[solvers]\nB = "none"',
        op(solvers="A"),
        '[solvers]\nA = "none"\nB = "none"',
        op(solvers="A"),
        {6: "solver == 'A'"},
    ),
    "method": ("", GATE, "", f"{RETIREMENT}\n{GATE}", {}),
    "slowdown": ("", f"max_slowdown = 1.5\n{GATE}", "", GATE, BUILD),
    "rule": ("", op(solvers="A", when="n < 3"), "", GATE, BUILD),
}


@pytest.mark.parametrize("case", WEAKENINGS)
@pytest.mark.parametrize("lands_first", [False, True])
def test_a_weakening_has_to_land_first(repo, machine, case, lands_first):
    settings, rule, weaker_settings, weaker_rule, build = WEAKENINGS[case]
    (repo.root / "signers").write_text("")
    repo.configure(settings)
    repo.migration("0001_gate", rule)
    repo.commit().configure(weaker_settings)
    repo.migration("0001_gate", weaker_rule)
    if lands_first:
        assert "weakened" in repo.finding_kinds("--base", "HEAD")
        repo.commit()
    repo.land(machine.build(build))
    assert errors(repo) == (set() if lands_first else {("base-rules", DB)})


def test_a_solver_that_nothing_knows_fails_until_it_is_listed(repo):
    repo.migration("0001_gate", op(solvers="ConvAsmImplicitGemmGTCDynamicFwdXdlopsNhwc"))
    assert errors(repo) == errors(repo, "--strict", base=None) == {("unknown-solver", "")}
    repo.configure('[solvers]\nConvAsmImplicitGemmGTCDynamicFwdXdlopsNhwc = "assembly"')
    assert errors(repo) == set()


def test_a_solver_that_only_migrator_knows_passes(repo):
    repo.migration("0001_gate", op(solvers="ConvAsmImplicitGemmGTCDynamicFwdXdlopsNHWC"))
    assert check(repo, "--strict") == []


def test_a_retirement_names_its_solvers_and_the_report_leads_with_it(repo, machine):
    repo.migration("0001_go", RETIREMENT, op(when="time >= 0"), defer(OTHER))
    repo.verify(machine.build({}), code=1)
    assert repo.refusal_kind() == "too-wide"
    assert errors(repo) == {("left-behind", DB)}

    repo.migration("0001_go", RETIREMENT, op(solvers="A"), defer(OTHER))
    repo.land(machine)
    findings = check(repo, "--strict")
    assert [each["kind"] for each in findings[:2]] == ["retirement", "deferral"]
    assert repo.diff()["notices"] == [each["message"] for each in findings[:2]]
    assert errors(repo, "--strict") == set()


@pytest.mark.parametrize(("other", "kinds"), [(FIND, ["scope"]), (LINES[1], [])])
def test_a_scope_that_leaves_out_a_match_is_shown(repo, machine, other, kinds):
    repo.write(other, db=OTHER)("adopt", "--all")
    repo.commit().migration("0001_gate", 'archs = ["gfx942"]', GATE)
    repo.land(machine)
    assert [each["kind"] for each in check(repo, "--strict")] == kinds


@pytest.mark.parametrize("until", ["2099-02-01", '"2099-02-01"', "2099-02-01T09:00:00Z"])
def test_a_date_may_be_typed_in_quotes_or_with_a_time(repo, until):
    repo.migration("0001_gate", GATE, defer(DB, until=until))
    assert repo.status()["deferred_until"] == "2099-02-01"


@pytest.mark.parametrize(
    ("deferral", "word"),
    [
        (defer(DB, until='"01/02/2099"'), "2027-02-01"),
        (defer(DB).replace("until", "untill"), "until"),
        (defer(DB).replace("No runner.", " "), "reason"),
        (defer(), "archs"),
    ],
)
def test_a_faulty_deferral_is_bad_input(repo, deferral, word):
    repo.migration("0001_gate", GATE, deferral)
    assert word in repo.rejects("status")


def test_a_deferral_changes_no_checksum(repo, machine):
    repo.migration("0001_gate", GATE)
    repo.land(machine)
    repo.migration("0001_gate", GATE, defer(OTHER))
    assert repo.status()["state"] == "applied"


def test_the_installed_command_gives_the_same_verdict(repo):
    repo.migration("0001_a", GATE)
    command = [Path(sys.executable).with_name("migrate"), "check", "--json", "--base", "HEAD"]
    done = subprocess.run(command, cwd=repo.root, capture_output=True, text=True)
    assert (done.returncode, json.loads(done.stdout)["findings"]) == (1, check(repo))
