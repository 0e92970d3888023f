"""What is stored is small, and upstream's hooks leave it alone."""

import gzip
import json
import random
from functools import partial
from hashlib import sha256

import pytest

from kit.hooks import assert_upstream_takes_it, upstreams_hooks
from kit.project import ALGORITHM, find_line, key, op, perf_line
from migrator.evidence.host.environment import SIMULATOR_BANNER
from migrator.evidence.log import Log
from migrator.evidence.methods.dbsync import method
from migrator.state import attachments

GATE = {6: "solver == 'A' and n == 1"}
NOISE = "Lines of find db completed:0\n" * 10_000


@pytest.fixture
def stale(project):
    project.write(find_line(key(1), A=1, B=2) + find_line(key(2), A=1), perf_line(key(1), A="x"))
    project.commit().migration("0001_a", op(solvers="A", when="n == 1"))
    return project


@pytest.mark.slow
@pytest.mark.parametrize("text", ["a \n", "a\n\n", "a", "a" * 520_000 + "\n"], ids=len)
def test_the_hooks_object_to_what_they_should(stale, text):
    (stale.root / "a.log").write_text(text)
    assert upstreams_hooks(stale).code == 1


@pytest.mark.slow
def test_the_hooks_leave_a_crash_a_draft_and_odd_white_space_alone(project, machine):
    odd = f"{key(1)}=A:1,1,{ALGORITHM} ;; ;B:2,1,{ALGORITHM} \n"
    project.write(odd + find_line(key(2), A=1), perf_line(key(1), A="x ", B="y ")).commit()
    original = project.texts()
    project.verify(machine.build({7: "n == 1"}, mode="crash"))
    project.verify(machine.build({7: "n == 1 and solver == 'A'"}), "--draft", "Mend")
    project("apply", "--all")
    project("git-setup")
    assert_upstream_takes_it(project)
    project("check")
    project("revert", "0001", "--all")
    assert project.texts() == original
    assert_upstream_takes_it(project)


def test_a_log_too_large_for_one_file_is_stored_in_parts(stale, machine):
    noise = random.Random(1).randbytes(900_000).hex("\n", 40)
    stale.land(machine.build(GATE, print=noise))
    parts = stale.state("receipts/*/before.log*.gz")
    assert [part.name for part in parts] == ["before.log.2.gz", "before.log.3.gz", "before.log.gz"]
    assert noise in "".join(gzip.decompress(parts[n].read_bytes()).decode() for n in (2, 0, 1))
    assert_upstream_takes_it(stale)
    stale("check")
    parts[1].unlink()
    assert "before.log.gz" in stale.finding("receipt", code=1)["message"]


@pytest.mark.parametrize("size", [0, 1, 16_384, 16_385, 1_000_000])
def test_packing_loses_nothing(size):
    data = random.Random(size).randbytes(size)
    parts = attachments.pack(data)
    assert gzip.decompress(b"".join(parts)) == data
    assert max(map(len, parts)) < 500_000


def test_bulk_is_marked_as_generated_and_the_rest_is_not(stale, machine):
    stale.land(machine.build(GATE))
    for path in filter(lambda path: path.is_file(), stale.state("**/*")):
        mark = stale.git("check-attr", "linguist-generated", path).out.split()[-1]
        assert mark == ("set" if path.suffix == ".gz" else "unspecified")


def test_the_clean_migrations_of_one_apply_share_a_file_and_stay_events(stale):
    for number in range(2, 6):
        stale.migration(f"000{number}_b", op(solvers="B", when=f"n == {number}"))
    stale("apply", "--all", code=3)
    assert len(stale.state("*/*")) == 1
    events = stale("history", "--json").json["dbs"][0]["events"]
    assert [event["migration"] for event in events] == [f"000{n}_b" for n in range(2, 6)]
    assert all(list(event["waiting"].values()) == [1] for event in events)

    stale("revert", "0003", "--all")
    stale.write(stale.read() + find_line(key(3), B=1) + find_line(key(4), B=1))("adopt", "--all")
    assert [stale.status(id)["state"] for id in ("0003", "0004")] == ["pending", "regressed"]


def ledger_bytes(project, count):
    """With `count` pending migrations, and as many clean ones that are applied one at a time."""
    project.write(find_line(key(1), A=1, B=2))
    for number in range(count):
        project.migration(f"p{number:03}", op(solvers="A", when=f"n < {number + 2}"))
        project.migration(f"c{number:03}", op(solvers="B", when=f"n > {number + 2}"))
    for number in range(count):
        project("apply", f"c{number:03}", "--all")
    return sum(path.stat().st_size for path in project.state("ledger/*"))


def test_a_ledger_grows_in_step_with_the_migrations(project):
    few = ledger_bytes(type(project)(project.root.with_name("few")), 5)
    assert ledger_bytes(project, 20) < 4.2 * few


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("Removing entry from fdb, pdb and updb", "bad-run"),
        ("Updating entry in fdb", "bad-run"),
        ("Rewrite Record at key", "bad-run"),
        ("Updated workspace in", "bad-run"),
        ("Handle CU count: 4 Parameter Value: 0", "bad-run"),
        ("Warning [Load] CK grouped conv library not found", "unsound-build"),
        ("[ROCJITSU] ready", "policy"),
        (SIMULATOR_BANNER, "policy"),
    ],
)
def test_a_telling_line_counts_in_the_middle_of_a_long_log(stale, machine, line, kind):
    stale.verify(machine.build(GATE, print=f"{NOISE}{line}\n{NOISE}"), code=None)
    assert stale.refusal_kind() == kind


@pytest.mark.parametrize("piece", [1000, 70_000, 10**7])
def test_a_log_is_abridged_alike_however_it_arrives(piece):
    text = f"start\n{NOISE}FDB: here\n{NOISE}end".encode()
    pieces = [text[start : start + piece] for start in range(0, len(text), piece)]
    abridged = Log(lambda: pieces).abridged
    assert abridged.startswith("start\n")
    assert abridged.endswith("\nend")
    assert "\nFDB: here\n" in abridged
    assert len(abridged) < 210_000


def test_only_the_receipts_that_something_depends_on_are_judged(stale, machine, monkeypatch):
    machine.build(GATE)
    for _ in range(4):
        stale.verify(machine)
    judged = []

    def judge(original, receipt, *arguments):
        judged.append(receipt.time)
        return original(receipt, *arguments)

    monkeypatch.setattr(method, "judge_dbsync", partial(judge, method.judge_dbsync))
    stale("apply", "--all")
    stale("check", "--strict")
    assert len(set(judged)) == 1


@pytest.mark.parametrize("rows", ["", "[1]", '[1,"f","k",[["bogus","A","",""]]]', "{"])
def test_entry_lists_that_do_not_fit_their_receipt_confirm_nothing(stale, machine, rows):
    stale.verify(machine.build(GATE))
    (folder,) = stale.state("receipts/*")
    packed = gzip.compress(rows.encode())
    (folder / "entries.jsonl.gz").write_bytes(packed)
    statement = json.loads((folder / "receipt.json").read_text())
    statement["predicate"]["logs"]["entries.jsonl.gz"] = sha256(packed).hexdigest()
    text = json.dumps(statement)
    (folder / "receipt.json").write_text(text)
    folder.rename(folder.with_name(folder.name[:-12] + sha256(text.encode()).hexdigest()[:12]))
    assert stale.refusal_kind() == "unusable-receipt"
    assert "entries.jsonl" in stale.reason()
