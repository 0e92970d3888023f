"""One visit to a GPU: the runs that a receipt needs for all that is pending."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from attrs import evolve

from migrator.dbfiles.database import Database
from migrator.dbfiles.records import winner
from migrator.evidence.methods.dbsync.run_result import read_run
from migrator.evidence.methods.dbsync.verdict import judge_dbsync
from migrator.evidence.methods.numerics.driver import driver_arguments
from migrator.evidence.methods.numerics.verdict import REPEATS
from migrator.evidence.receipt import Claim, Probe, Receipt, Run, Trial
from migrator.evidence.sandbox import Sandbox
from migrator.rules.edits import without
from migrator.rules.migration import Migration
from migrator.rules.planner import Planner
from migrator.rules.step import Step


def claims_of(steps: Iterable[Step]) -> tuple[Claim, ...]:
    return tuple(Claim(step.migration.id, step.migration.checksum, step.changes.entries) for step in steps)


class Visit:
    def __init__(self, planner: Planner, bench: Sandbox, command: Sequence[str], say: Callable[[str], None]) -> None:
        self._planner = planner
        self._bench = bench
        self._command = command
        self._say = say

    def dbsync(self, receipt: Receipt, migrations: list[Migration], max_failing_percent: float) -> Receipt:
        """Test all migrations together, then again without those that failed, until a result holds."""
        name, steps = self._planner.db.name, self._planner.sequence(migrations)
        receipt = evolve(receipt, before=self._runs_before(), unmatched=self._unmatched(steps))
        verdict = judge_dbsync(receipt, self._bench.texts, name, max_failing_percent)
        if verdict.void:
            return evolve(receipt, claims=claims_of(steps))
        while any(step.changes for step in steps) and not verdict.confirmed:
            run = self._test(_numbered("after", len(receipt.trials)), steps[-1].after)
            receipt = evolve(receipt, trials=(*receipt.trials, Trial(claims_of(steps), run)))
            verdict = judge_dbsync(receipt, self._bench.texts, name, max_failing_percent)
            rejected = {m.id for m in migrations if m.checksum in verdict.objections}
            for migration in migrations:
                if rejected.intersection(migration.prerequisites):
                    rejected.add(migration.id)
            steps = self._planner.sequence(m for m in migrations if m.id not in rejected)
        return receipt

    def numerics(self, receipt: Receipt, migrations: list[Migration]) -> Receipt:
        """A line's next winner is the one that is left after all that is pending."""
        result = self._planner.sequence()[-1].after
        claims = claims_of(map(self._planner.step, migrations))
        removals = {change.entry: change.file for claim in claims for change in claim.entries}
        probes = []
        for number, ((key, solver), file) in enumerate(removals.items(), 1):
            self._say(f"MIOpenDriver on shape {number} of {len(removals)}")
            successor = winner(result.files[file].entries(key))
            next_solver = successor.solver if successor else None
            runs = tuple(self._drive(f"shape{number}-run{n + 1}", key, solver) for n in range(REPEATS))
            probes.append(Probe(key, solver, runs, next_solver, self._drive(f"shape{number}-next", key, next_solver)))
        return evolve(receipt, claims=claims, probes=tuple(probes))

    def _runs_before(self) -> tuple[Run, ...]:
        """The test crashes on the first unknown solver. Take that one out and run again to see the rest."""
        db, runs, removed = self._planner.db, list[Run](), set[str]()
        while True:
            runs.append(evolve(self._test(_numbered("before", len(runs)), db), without=tuple(sorted(removed))))
            result = read_run(runs[-1], self._bench.texts, db.name)
            if not result.fault or not (unknown := result.unknown_solvers - removed):
                return tuple(runs)
            db, removed = db.fork(), removed | unknown
            draft = db.files[db.name.hip_find_file]
            for solver in unknown:
                for key in draft.text.keys_with(solver):
                    draft.edit(key, partial(without, solver=solver))

    def _unmatched(self, steps: list[Step]) -> dict[str, int]:
        db = self._planner.db
        matched: dict[str, set[str]] = {}
        for step in steps:
            for change in step.changes.entries:
                matched.setdefault(change.solver, set()).add(change.key)
        text = db.files[db.name.hip_find_file].text
        return {solver: len(set(text.keys_with(solver)) - keys) for solver, keys in sorted(matched.items())}

    def _test(self, name: str, db: Database) -> Run:
        self._say(f"StaticFDBSync, {name}")
        report = self._bench.report_path(name)
        flags = ["--gtest_filter=*StaticFDBSync*", "--gtest_color=no", f"--gtest_output=json:{report}"]
        return self._bench.run(name, [*self._command, *flags], db, {})

    def _drive(self, name: str, key: str, solver: str | None) -> Run:
        command = [*self._command, *(driver_arguments(key) or ()), "-V", "1", "-i", "1"]
        variables = {"MIOPEN_FIND_MODE": "normal"} | ({"MIOPEN_DEBUG_FIND_ONLY_SOLVER": solver} if solver else {})
        return self._bench.run(name, command, self._planner.db, variables)


def _numbered(name: str, earlier: int) -> str:
    return f"{name}-{earlier + 1}" if earlier else name
