"""Ordinary files give the clean result. Bad ones get a clear error, and nothing is written."""

import bz2
import os
import re
import resource
import subprocess
from pathlib import Path

import pytest

from kit import reference
from kit.needs import need
from kit.project import ELEMENTS, MIGRATE, Project, edit_json, find_line, key, op, perf_line
from kit.tables import text_id
from migrator.support.limits import GIB, MIB

FIND = find_line(key(1), A=1, B=2) + find_line(key(2), A=1) + find_line(key(3), B=1, A=2)
PERF = perf_line(key(1), A="x", B="y") + perf_line(key(3), A="z", B="y")
BUILD = {6: "solver == 'A'"}
FORMS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "BOM": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "trailing semicolon": lambda text: text.replace("\n", ";\n"),
    "no last newline": str.rstrip,
}


@pytest.fixture
def small(project):
    project.write(FIND, PERF).migration("0001_a", op(solvers="A"))
    return project


@pytest.mark.parametrize("form", FORMS)
def test_a_db_keeps_its_form(small, machine, form):
    reshape = FORMS[form]
    texts = reshape(FIND), reshape(PERF)
    small.write(*texts)
    assert not small.land(machine.build(BUILD)).err
    expected = reference.drop(FIND, PERF, "solver == 'A'")
    for text, expected_text in zip(small.texts(), expected, strict=True):
        assert reference.read(text.lstrip("\ufeff")) == reference.read(expected_text)
    assert small.read().replace("\n\n\n", "\n\n") == reshape(expected[0])
    small("check", "--strict")
    small("revert", "0001", "--all")
    assert small.texts() == texts


def test_an_empty_file_does_not_pass_for_clean_in_silence(small):
    small.write("")
    assert "gfx942130.HIP.fdb.txt.bz2" in small("status").err


def test_several_bzip2_streams_are_read_whole(small):
    streams = [bz2.compress(part.encode()) for part in (FIND[:50], "", FIND[50:])]
    small.path().write_bytes(b"".join(streams))
    assert small.status()["entries"] == 3


def test_an_ill_formed_line_is_kept_and_reported_by_number(small, machine):
    lines = [
        "\0" * 90 + find_line(key(4), A=1),
        "no separator\n",
        "=A:1\n",
        f"{key(5)}=B:1,0,x;no colon\n",
    ]
    odd = "".join(lines)
    small.write(FIND + odd)
    result = small.land(machine.build(BUILD))
    assert "4, 5, 6, 7" in result.err
    assert small.read().endswith(odd)


@pytest.mark.parametrize("container", ["", ".bz2"])
def test_a_checkout_with_autocrlf_is_not_drift(project, machine, tmp_path, container):
    if not container:
        (project.dbs / "gfx942130.HIP.fdb.txt").touch()
        (project.dbs / "gfx942130.db.txt").touch()
    project.write(FIND, PERF).migration("0001_a", op(solvers="A"))
    project.land(machine.build(BUILD))
    project.commit().git("clone", "-q", "-c", "core.autocrlf=true", ".", tmp_path / "windows")
    clone = Project(tmp_path / "windows")
    assert b"\r\n" in (clone.root / "migrations/0001_a.toml").read_bytes()
    clone("check", "--strict", "--base", "HEAD")
    clone("revert", "0001", "--all")
    assert reference.read(clone.read()) == reference.read(FIND)


def test_spaces_accents_and_the_c_locale(tmp_path, machine):
    project = Project(tmp_path / "mes données").write(FIND, PERF)
    project.migration("0001_a", op(solvers="A"), title="Größe €")
    project.commit()
    ascii_only = os.environ | {
        "LANG": "C",
        "LC_ALL": "C",
        "PYTHONCOERCECLOCALE": "0",
        "PYTHONUTF8": "0",
    }
    gtest = machine.build(BUILD).gtest
    for command in (
        ["plan"],
        ["verify", "--gtest", gtest],
        ["apply", "--all"],
        ["diff", "--format", "markdown"],
    ):
        done = project.spawn(*command, env=ascii_only)
        assert done.stderr == ""
        assert done.returncode == 0
    assert "A:" not in project.read()


@pytest.mark.parametrize("arch", ["GFX942", "gfx942:sramecc+:xnack-"])
def test_an_arch_as_tools_print_it(gated, arch):
    assert gated("status", "--json", "--arch", arch).json["dbs"][0]["db"] == "gfx942130"


def test_the_workspace_is_found_from_below_and_from_c(gated, tmp_path):
    assert ELEMENTS in gated("status", "-C", gated.dbs).out
    assert "migrate.toml" in gated.rejects("status", "-C", tmp_path)
    assert "nowhere" in gated.rejects("status", "-C", tmp_path / "nowhere")
    assert "nowhere" in gated.rejects("init", "-C", tmp_path, "--dbs", "nowhere")


def test_output_piped_into_head_keeps_the_exit_code(gated):
    process = subprocess.Popen(
        [*MIGRATE, "check", "--strict"],
        cwd=gated.root,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    process.stdout.close()
    with process:
        assert process.stderr.read() == b""
        assert process.wait() == 1


ARCHIVE = bz2.compress(PERF.encode())
CONFLICTED = f"{PERF}<<<<<<< HEAD\n".encode()
EVENT = "state/gfx942130/ledger/a.json"
RECEIPT = "state/gfx942130/receipts/a/receipt.json"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("gfx942130.db.txt.bz2", ARCHIVE[:-9], "truncated"),
        ("gfx942130.db.txt.bz2", ARCHIVE.replace(b"SY", b"SZ"), "corrupt"),
        ("gfx942130.db.txt.bz2", b"", "not a bzip2 archive"),
        ("gfx942130.db.txt.bz2", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("gfx942130.db.txt", b"", "gfx942130.db.txt.bz2"),
        ("gfx950100.db.txt", bz2.compress(b""), ".bz2"),
        ("gfx950100.db.txt", PERF.replace("\n", "\r").encode(), "CR"),
        ("gfx950100.db.txt", PERF.encode("utf-16"), "UTF-16"),
        ("gfx950100.db.txt", CONFLICTED, "gfx950100.db.txt:3:"),
        ("gfx950100.db.txt", b"x" * (MIB + 1), "longer"),
        (
            "gfx950100.db.bz2",
            bz2.compress(b"SQLite format 3\0 and no more"),
            "SQLite",
        ),
        (EVENT, b'{"format": 99}', "Upgrade"),
        (EVENT, b'{"format": 1, "db": 7}', "damaged"),
        (EVENT, b'{"format": 1}', "damaged"),
        (EVENT, b"<<<<<<< HEAD\n", "conflict"),
        (RECEIPT, b'{"predicate": {"format": 99}}', "Upgrade"),
        (".migrate-journal", b'{"format": 2}', "Upgrade"),
    ],
    ids=text_id,
)
def test_a_bad_file_is_named_with_its_cause(small, name, content, message):
    path = small.dbs / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    for command in (["status"], ["apply", "--all"], ["check"]):
        error = small.rejects(*command)
        assert message in error
        assert name in error


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"db": "gfx950100"}, "gfx950100"), ({"parents": ["a"]}, "circle")],
)
def test_a_ledger_that_makes_no_sense(small, fields, message):
    small("adopt", "--all")
    (path,) = small.state("ledger/*")
    renamed = path.rename(path.with_name("a.json"))
    edit_json(renamed, **fields)
    assert message in small.rejects("history")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "migrate.toml:1: format"),
        ("format = 2", "Upgrade"),
        ("format = 0", "above"),
        ('format = "1"', "number"),
        ('format = 1\ndbs = "kernels"', "migrate.toml:2:"),
        ('format = 1\ndbs = "C:\\temp"', "control"),
        ("format = 1\n[evidence]\nacept = []", "'accept'"),
        ('format = 1\n[evidence]\naccept = "none"', "'none'"),
        ('format = 1\n[evidence]\nsigners = "missing"', "missing"),
        ("format = 1\n[evidence]\nmax_failing_percent = 100", "migrate.toml:3:"),
        ('format = 1\n[evidence]\ntoolchain = { roc = "1" }', "'rocm'"),
        ("format = 1\n[db.gfx942]\nmemory_bytes = 1", "migrate.toml:2: 'gfx942'"),
        ("format = 1\nmax_unpacked_bytes = 200", "max_unpacked_bytes"),
    ],
)
def test_a_bad_setting(small, text, message):
    (small.root / "migrate.toml").write_text(text)
    assert message in small.rejects("status")


@pytest.mark.parametrize("verb", ["status", "plan", "check"])
@pytest.mark.parametrize("name", ["gfx950100.HIP.fdb.txt", "gfx950100.HIP.fdb.txt.bz2"])
def test_a_huge_file_is_refused_unread(gated, verb, name):
    def bytes_read():
        return int(counters.read_text().split()[1])

    counters = Path("/proc/self/io")
    need(counters.exists(), "Linux's count of the bytes read", is_required=False)
    with (gated.dbs / name).open("wb") as sparse:
        sparse.truncate(3 * 2**30)
    before = bytes_read()
    assert "limit" in gated(verb, code=2).text
    assert bytes_read() - before < 2**26
    (gated.dbs / name).unlink()


def test_a_bad_selection(gated):
    gated.add_sample("gfx950100")
    error = gated.rejects("apply", "--arch", "gfx951")
    assert re.findall(r"gfx\w+", error) == ["gfx951", "gfx942", "gfx950"]
    error = gated.rejects("status", "--db", "gfx942")
    assert re.findall(r"gfx\w+", error) == ["gfx942", "gfx942130", "gfx950100"]
    assert "contradicts" in gated.rejects("status", "--all", "--arch", "gfx942")
    for flag in ("--force", "--verified"):
        assert flag in gated.rejects("apply", "--all", flag)


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (2 * GIB, 2 * GIB))


def under_memory_cap(project, *arguments):
    done = project.spawn(*arguments, preexec_fn=cap_memory)
    assert done.returncode == 2, done.stderr
    return done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("piece", "count", "message"),
    [
        (b"\0", 40 * MIB, "longer"),
        (b"x" * 65535 + b"\n", 128, "limit"),
        (b"\n", 8 * MIB, "limit"),
    ],
    ids=["line", "file", "lines"],
)
def test_a_bzip2_bomb_is_refused_under_a_memory_cap(small, piece, count, message):
    small.path().write_bytes(bz2.compress(piece * count) * 200)
    assert message in under_memory_cap(small, "status")


def test_huge_migrations_and_logs_are_refused_under_a_memory_cap(small, tmp_path):
    log = tmp_path / "log"
    migration = small.root / "migrations/0002_b.toml"
    for path, size in ((log, 3 * GIB), (migration, 17 * MIB)):
        path.touch()
        os.truncate(path, size)
        error = under_memory_cap(small, "new", "x", "--from-log", log)
        assert f"{path}:" in error
        path.write_text("Solver is not applicable fdb-key:x Solver: y")


def test_a_file_that_dvc_has_not_fetched_is_not_lost(small):
    small("adopt", "--all")
    path = small.path("db")
    path.with_name(f"{path.name}.dvc").write_text(f"outs:\n- md5: 00\n  path: {path.name}\n")
    assert "passed-over" not in small.finding_kinds()

    path.unlink()
    for command in (["status"], ["check"], ["adopt", "--all"]):
        assert "`dvc pull`" in small.rejects(*command)
