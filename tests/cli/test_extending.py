"""A new operation or evidence method is one module and one row, with no other edit."""

from functools import partial

import pytest
from attrs import evolve, frozen

from kit.project import find_line, key, op, perf_line
from migrator.changes import edits
from migrator.dbfiles.records import speed_rank
from migrator.evidence.methods.base import EvidenceMethod
from migrator.evidence.methods.registry import METHODS
from migrator.evidence.receipt import Claim
from migrator.evidence.verdict import Verdict
from migrator.rules.operations.base import Operation
from migrator.rules.operations.registry import OPERATIONS
from migrator.support.refusal import Refusal, RefusalKind

FIND = find_line(key(1), A=1, B=2, C=3) + find_line(key(2), C=1, B=2)
PERF = perf_line(key(1), B="x", C="y") + perf_line(key(2), B="x", C="y")


@frozen(eq=False)
class KeepFastest(Operation):
    """Removes the entries that it matches, unless they are among a line's `count` fastest."""

    kind = "keep-fastest"
    own_keys = ("count",)
    actions = frozenset({"removed"})

    count: int

    @classmethod
    def parse(cls, table):
        return cls(table.selector(), table.toml.require("count", int))

    def own_meaning(self):
        return {"count": self.count}

    def edit(self, editor):
        db = editor.db
        slow = []
        for match in editor.matches(self):
            ranking = sorted(db.files[match.file].entries(match.key).values(), key=speed_rank)
            if match.entry not in ranking[: self.count]:
                slow.append(match)
        for match in editor.accept(slow):
            solver = match.entry.solver
            db.files[match.file].edit(match.key, partial(edits.without, solver=solver))
            edits.drop_unused_config(db, match.key, solver)


class Oracle(EvidenceMethod):
    """Confirms every claim if its program says yes."""

    name = "oracle"
    program = "driver"
    program_name = "oracle"

    def why_unverifiable(self, file, key, entry):
        return None

    def collect(self, receipt, work, sandbox, standard):
        run = sandbox.run("question", [], work.db, {})
        return evolve(receipt, before=(run,), claims=tuple(map(Claim.of, work.plans())))

    def judge(self, receipt, logs, db, standard):
        if logs["question.log"].text == "yes":
            return Verdict(confirmed=receipt.claims)
        return Verdict(whole=Refusal(RefusalKind.NOT_NEEDED, "the oracle said no"))


@pytest.fixture
def toy(project, monkeypatch):
    monkeypatch.setitem(OPERATIONS, KeepFastest.kind, KeepFastest)
    project.write(FIND, PERF).migration("0001_toy", op("keep-fastest", solvers="C", count=2))
    return project.commit()


def test_a_new_operation_goes_through_every_verb(toy, machine):
    expected = (
        find_line(key(1), A=1, B=2) + find_line(key(2), C=1, B=2),
        perf_line(key(1), B="x") + perf_line(key(2), B="x", C="y"),
    )
    assert toy.planned_texts() == expected
    assert toy.refusal_kind() == "no-evidence"
    toy.verify(machine.build({}), code=1)
    assert toy.refusal_kind() == "not-needed"

    machine.build({6: "solver == 'C' and n == 1"}).install_rocm("10.2.0", "23")
    toy.land(machine)
    assert toy.texts() == expected
    (delta,) = toy("diff", "--format", "json").json["dbs"]
    assert [change["migration"] for change in delta["changes"]] == ["0001_toy", "0001_toy"]
    toy("check", "--base", "HEAD", "--strict")
    assert toy.why(key(1))["changes"][0]["migration"] == "0001_toy"

    toy("revert", "0001", "--all")
    assert toy.texts() == (FIND, PERF)


def test_a_new_operation_has_its_keys_checked_and_summed(toy, machine):
    toy.land(machine.build({6: "solver == 'C' and n == 1"}))
    toy.migration("0001_toy", op("keep-fastest", solvers="C", count=1))
    assert "edited" in toy.rejects("status")
    toy.migration("0001_toy", op("keep-fastest", solvers="C", cuont=1))
    assert "'count'" in toy.rejects("status")


def test_an_operation_that_leaves_out_its_edit_cannot_pass_for_clean():
    class Idle(Operation):
        parse = KeepFastest.parse
        own_meaning = KeepFastest.own_meaning

    with pytest.raises(TypeError, match="abstract"):
        Idle(selector=None)


def test_a_new_evidence_method_decides_what_is_applied(project, machine, monkeypatch):
    monkeypatch.setitem(METHODS, Oracle.name, Oracle())
    project.write(FIND, PERF).migration("0001_a", 'evidence = "oracle"', op(solvers="A"))
    assert "PATH/TO/oracle" in project.refusal()
    project("verify", "--driver", machine.prints("oracle", "no"), code=1)
    assert project.refusal_kind() == "not-needed"
    project("verify", "--driver", machine.prints("oracle", "yes"))
    project("apply", "--all")
    assert "A:" not in project.read()
    project("check", "--strict")

    monkeypatch.delitem(METHODS, Oracle.name)
    assert "'oracle'" in project.rejects("check")
