"""The diff and merge drivers, and reading a base revision."""

import pytest

from kit import reference
from kit.machine import ASM_GATE, ELEMENT_GATE
from kit.project import ALGORITHM, ASM, ELEMENTS, WRW, find_line, key, perf_line
from migrator.changes.merge import merge_texts
from migrator.dbfiles.text import Text

ONE = key(1)
TWO = key(2)
THREE = key(3)
GATES = {ELEMENTS: ELEMENT_GATE, ASM: ASM_GATE}


@pytest.fixture
def repository(project):
    project.add_short_sample()
    (project.root / ".gitattributes").write_text("*.bz2 binary\n")
    project.commit()
    project("git-setup")
    return project.commit()


@pytest.mark.parametrize("join", ["merge", pytest.param("rebase", marks=pytest.mark.slow)])
@pytest.mark.parametrize("order", [(ELEMENTS, ASM), (ASM, ELEMENTS)])
def test_two_clean_ups_of_one_blob_merge_with_no_new_verify(repository, machine, order, join):
    without_elements = reference.drop(*repository.texts(), ELEMENT_GATE)
    expected = reference.drop(*without_elements, ASM_GATE)
    for id in order:
        repository.git("checkout", "-q", "-b", id, "main")
        machine.install_rocm("10.1.0", f"22.0-{id}")  # Each branch has its own build.
        machine.build({8: GATES[id]})
        repository.add_shipped(id).land(machine)
        repository.commit()
    repository("check", "--strict")

    repository.git(join, order[0])
    repository("check", code=1)
    repository("adopt", "--all")

    assert repository.texts() == expected
    for base in ("main", *order):
        repository("check", "--strict", "--base", base)
    diff = repository("diff", "--base", "main", "--format", "json").json
    assert diff["dbs"][0]["unexplained"] == 0


def test_a_retuning_of_what_the_other_side_removes_stops_the_merge(repository, machine):
    repository.git("checkout", "-q", "-b", "refresh")
    retuned = repository.read().replace(f"{WRW}:", f"{WRW}:1")
    repository.write(retuned).commit()
    repository.git("checkout", "-q", "main")
    repository.add_shipped(ELEMENTS).land(machine)
    ours = repository.commit().read()

    merge = repository.git("merge", "refresh", check=False)

    assert merge.code == 1
    assert key(141, "W") in merge.text
    assert repository.read() == ours
    assert "gfx942130.HIP.fdb.txt.bz2" in repository("adopt", "--all").err
    files = ["dbs/gfx942130.HIP.fdb.txt.bz2", "dbs/gfx942130.db.txt.bz2"]
    repository.git("checkout", "refresh", "--", *files)
    repository("adopt", "--all")
    assert repository.outcomes()[0]["carried"] is True


def test_git_diff_and_log_show_entries(repository):
    repository.write(repository.read() + find_line(ONE, New=1) + "\x1b[2Jjunk\n")
    diff = repository.git("diff").out
    log = repository.commit().git("log", "-p", "-1").out
    for shown in (diff, log):
        rows = [row for row in shown.splitlines() if not row.startswith("+++")]
        added = [row for row in rows if row.startswith("+")]
        assert added == ["+\\x1b[2Jjunk", f"+{ONE} New:1,100,{ALGORITHM}"]
    repository.path().write_bytes(b"BZh9 cut")
    assert "readable" in repository.git("diff").out


def test_git_setup_keeps_other_attributes_and_can_be_repeated(project):
    assert "checkout" in project.rejects("git-setup")
    (project.dbs / ".gitattributes").write_text("*.s text")
    project.commit()
    project("git-setup")
    once = project.snapshot()
    project("git-setup")
    assert project.snapshot() == once
    assert once["dbs/.gitattributes"].startswith(b"*.s text\ngfx*.fdb.txt ")


def test_logs_are_committed_even_where_the_repository_ignores_them(gated, machine):
    (gated.root / ".gitignore").write_text("*.log\n*.diff\n")
    gated.land(machine)
    gated.commit().git("clean", "-fdxq")
    assert gated.findings("--strict") == []


def merged(base, ours, theirs):
    """The merged text, and the solvers in conflict."""
    file, conflicts = merge_texts(Text(base.encode()), Text(ours.encode()), Text(theirs.encode()))
    text = b"".join(file.pieces()).decode()
    return text, [conflict.solver for conflict in conflicts]


def one(**times):
    return find_line(ONE, **times)


# Each row is base, ours, theirs and the result.
MERGES = {
    "each removes another": (one(A=1, B=2), one(B=2), one(A=1), ""),
    "both remove the same": (one(A=1, B=2), one(B=2), one(B=2), one(B=2)),
    "removed and reordered": (one(A=1, B=2), one(B=2), one(B=2, A=1), one(B=2)),
    "removed and retuned": (one(A=1, B=2), one(B=2), one(A=1, B=3), one(B=3)),
    "emptied and added to": (one(A=1), "", one(A=1, B=2), one(B=2)),
    "one adds more of the same tuning": ("", one(A=1, C=3), one(A=1), one(A=1, C=3)),
    "both add to a perf key": (
        "",
        perf_line(ONE, C="x"),
        perf_line(ONE, B="y"),
        perf_line(ONE, B="y", C="x"),
    ),
    "both add keys": (
        "",
        one(A=1) + find_line(THREE, A=1),
        find_line(TWO, A=1),
        one(A=1) + find_line(TWO, A=1) + find_line(THREE, A=1),
    ),
    "an ill-formed line goes": ("junk\n", "junk\n" + one(A=1), "", one(A=1)),
}


@pytest.mark.parametrize("case", MERGES)
def test_changes_to_different_entries_merge(case):
    base, ours, theirs, expected = MERGES[case]
    text, conflicts = merged(base, ours, theirs)
    assert text == expected
    assert conflicts == []


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (find_line(ONE, A=2), find_line(ONE, A=3)),
        ("", find_line(ONE, A=3)),
        (find_line(ONE, Renamed=1), ""),
        (find_line(ONE, X=1), find_line(ONE, Y=1)),
    ],
)
def test_different_changes_to_one_entry_conflict(ours, theirs):
    base = find_line(ONE, A=1)
    for sides in ((ours, theirs), (theirs, ours)):
        _, conflicts = merged(base, *sides)
        assert conflicts == ["A"]


@pytest.mark.parametrize("revision", ["--output=pwned", "-p", "nothing", "HEAD:dbs", "HEAD\0"])
def test_base_is_only_ever_a_revision(gated, revision):
    gated.commit()
    for verb in ("diff", "check"):
        assert "revision" in gated.rejects(verb, f"--base={revision}")


def test_a_base_is_read_with_its_own_layout(gated):
    (gated.root / "keys").write_text("")
    gated.configure('[evidence]\nsigners = "keys"')
    gated.commit().git("mv", "dbs", "kernels")
    gated.configure('dbs = "kernels"')
    assert gated.diff()["dbs"] == []
