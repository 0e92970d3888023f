import pytest

from kit import reference
from kit.machine import ASM_GATE, ELEMENT_GATE
from kit.project import ALGORITHM, ASM, ELEMENTS, WRW, find_line, key, perf_line
from migrator.changes.merge import merge_texts
from migrator.dbfiles.text import Text

ONE, TWO, THREE = key(1), key(2), key(3)


@pytest.fixture
def repository(project):
    project.add_sample("gfx942130")
    (project.root / ".gitattributes").write_text("*.bz2 binary\n")
    project.commit()("git-setup")
    return project.commit()


@pytest.mark.parametrize("join", ["merge", "rebase"])
@pytest.mark.parametrize("order", [(ELEMENTS, ASM), (ASM, ELEMENTS)])
def test_two_clean_ups_of_one_blob_merge_with_no_new_verify(repository, machine, order, join):
    expected = reference.drop(*reference.drop(*repository.texts(), ELEMENT_GATE), ASM_GATE)
    for id in order:
        repository.git("checkout", "-q", "-b", id, "main")
        machine.install_rocm("10.1.0", f"22.0-{id}")  # Each branch has its own build.
        repository.add_shipped(id).land(
            machine.build({8: ELEMENT_GATE if id == ELEMENTS else ASM_GATE})
        )
        repository.commit()
    repository("check", "--strict")

    repository.git(join, order[0])
    repository("check", code=1)
    repository("adopt", "--all")

    assert repository.texts() == expected
    for base in ("main", *order):
        repository("check", "--strict", "--base", base)
    assert (
        repository("diff", "--base", "main", "--format", "json").json["dbs"][0]["unexplained"] == 0
    )


def test_a_retuning_of_what_the_other_side_removes_stops_the_merge(repository, machine):
    repository.git("checkout", "-q", "-b", "refresh")
    repository.write(repository.read().replace(f"{WRW}:", f"{WRW}:1")).commit().git(
        "checkout", "-q", "main"
    )
    repository.add_shipped(ELEMENTS).land(machine)
    ours = repository.commit().read()

    merge = repository.git("merge", "refresh", check=False)

    assert merge.code == 1
    assert f"{WRW} on {key(141, 'W')} ours: removed theirs: {WRW}:1" in merge.text
    assert repository.read() == ours
    assert "still has gfx942130.HIP.fdb.txt.bz2 in conflict" in repository("adopt", "--all").err
    repository.git(
        "checkout", "refresh", "--", "dbs/gfx942130.HIP.fdb.txt.bz2", "dbs/gfx942130.db.txt.bz2"
    )
    repository("adopt", "--all")
    assert "carried" in repository("apply", "--all").out


def test_git_diff_and_log_show_entries(repository):
    repository.write(repository.read() + find_line(ONE, New=1) + "\x1b[2Jjunk\n")
    for shown in (repository.git("diff").out, repository.commit().git("log", "-p", "-1").out):
        added = [
            row for row in shown.splitlines() if row.startswith("+") and not row.startswith("+++")
        ]
        assert added == ["+\\x1b[2Jjunk", f"+{ONE} New:1,100,{ALGORITHM}"]
    repository.path().write_bytes(b"BZh9 cut")
    assert "not a readable DB" in repository.git("diff").out


def test_git_setup_keeps_other_attributes_and_can_be_repeated(project):
    assert "inside a git checkout" in project.rejects("git-setup")
    (project.dbs / ".gitattributes").write_text("*.s text")
    project.commit()("git-setup")
    once = project.snapshot()
    project("git-setup")
    assert project.snapshot() == once
    assert once["dbs/.gitattributes"].startswith(b"*.s text\ngfx*.fdb.txt ")


def test_logs_are_committed_even_where_the_repository_ignores_them(gated, machine):
    (gated.root / ".gitignore").write_text("*.log\n*.diff\n")
    gated.land(machine)
    gated.commit().git("clean", "-fdxq")
    gated("check", "--strict")


def merged(*texts):
    draft, conflicts = merge_texts(*(Text(text.encode()) for text in texts))
    return b"".join(draft.pieces()).decode(), [conflict.solver for conflict in conflicts]


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "expected"),
    [
        (find_line(ONE, A=1, B=2), find_line(ONE, B=2), find_line(ONE, A=1), ""),
        (find_line(ONE, A=1, B=2), find_line(ONE, B=2), find_line(ONE, B=2), find_line(ONE, B=2)),
        (
            find_line(ONE, A=1, B=2),
            find_line(ONE, B=2),
            find_line(ONE, B=2, A=1),
            find_line(ONE, B=2),
        ),
        (
            find_line(ONE, A=1, B=2),
            find_line(ONE, B=2),
            find_line(ONE, A=1, B=3),
            find_line(ONE, B=3),
        ),
        (find_line(ONE, A=1), "", find_line(ONE, A=1, B=2), find_line(ONE, B=2)),
        ("", find_line(ONE, A=1, C=3), find_line(ONE, B=2), find_line(ONE, A=1, B=2, C=3)),
        ("", perf_line(ONE, C="x"), perf_line(ONE, B="y"), perf_line(ONE, B="y", C="x")),
        (
            "",
            find_line(ONE, A=1) + find_line(THREE, A=1),
            find_line(TWO, A=1),
            "".join(find_line(k, A=1) for k in (ONE, TWO, THREE)),
        ),
        ("junk\n", "junk\n" + find_line(ONE, A=1), "", find_line(ONE, A=1)),
    ],
)
def test_changes_to_different_entries_merge(base, ours, theirs, expected):
    assert merged(base, ours, theirs) == (expected, [])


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
    assert (
        merged(find_line(ONE, A=1), ours, theirs)[1]
        == merged(find_line(ONE, A=1), theirs, ours)[1]
        == ["A"]
    )


@pytest.mark.parametrize("revision", ["--output=pwned", "-p", "nothing", "HEAD:dbs", "HEAD\0"])
def test_base_is_only_ever_a_revision(gated, revision):
    gated.commit()
    for verb in ("diff", "check"):
        assert "is not a git revision" in gated.rejects(verb, f"--base={revision}")


def test_a_base_is_read_with_its_own_layout(gated):
    (gated.root / "keys").write_text("")
    gated.configure('[evidence]\nsigners = "keys"')
    gated.commit().git("mv", "dbs", "kernels")
    gated.configure('dbs = "kernels"')
    assert "No DB has changed" in gated("diff").out
