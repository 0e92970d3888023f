"""The `numerics` method: MIOpenDriver on each shape that loses an entry."""

from heapq import nsmallest
from typing import TYPE_CHECKING

from attrs import evolve

from migrator.dbfiles.database import Database
from migrator.dbfiles.keys import parse_key
from migrator.dbfiles.names import DbName
from migrator.dbfiles.records import Entry, winner
from migrator.evidence.log import Logs
from migrator.evidence.methods.base import EvidenceMethod
from migrator.evidence.methods.numerics.driver import Outcome, driver_arguments
from migrator.evidence.methods.numerics.verdict import REPEATS, judge_numerics, outcome_of
from migrator.evidence.receipt import Claim, Probe, Receipt, Run, ShapeRun
from migrator.evidence.verdict import Standard, Verdict
from migrator.rules.operations.base import Operation

if TYPE_CHECKING:
    from migrator.evidence.pending import Work
    from migrator.evidence.sandbox import Sandbox

_OTHER_SHAPES_TRIED = 3


class Numerics(EvidenceMethod):
    """Confirms the removal of a solver that gives wrong results, which DBSync cannot see."""

    name = "numerics"
    program = "driver"
    program_name = "MIOpenDriver"
    tests_planned_entries = False

    def why_not_for(self, op: Operation) -> str | None:
        return None if op.actions == {"removed"} else "numerics can confirm only drops"

    def why_unverifiable(self, file: str, key: str, entry: Entry) -> str | None:
        if driver_arguments(key) is None:
            return 'MIOpenDriver cannot reproduce the key; use evidence = "dbsync"'
        return None

    def collect(
        self, receipt: Receipt, work: "Work", sandbox: "Sandbox", standard: Standard
    ) -> Receipt:
        claims = tuple(map(Claim.of, work.plans_alone()))
        files = {change.entry: change.file for claim in claims for change in claim.entries}
        # A line's next winner is the one that is left after all that is pending.
        prober = _Prober(sandbox, work.db, work.outcome())
        probes = []
        for number, ((key, solver), file) in enumerate(files.items(), 1):
            sandbox.say(f"MIOpenDriver on shape {number} of {len(files)}")
            probes.append(prober.probe(f"shape{number}", file, key, solver))
        return evolve(receipt, claims=claims, probes=tuple(probes))

    def judge(self, receipt: Receipt, logs: Logs, db: DbName, standard: Standard) -> Verdict:
        return judge_numerics(receipt, logs, standard)


class _Prober:
    """Makes the driver's runs for one entry after another. `result` is the DB once migrated."""

    def __init__(self, sandbox: "Sandbox", db: Database, result: Database) -> None:
        self._sandbox = sandbox
        self._db = db
        self._result = result
        self._elsewhere: dict[str, tuple[ShapeRun, ...]] = {}

    def probe(self, name: str, file: str, key: str, solver: str) -> Probe:
        runs = tuple(self._drive(f"{name}-run{n + 1}", key, solver) for n in range(REPEATS))
        next_winner = winner(self._result.files[file].entries(key))
        successor = next_winner.solver if next_winner else None
        probe = Probe(key, solver, runs, successor, self._drive(f"{name}-next", key, successor))
        if all(self._outcome(run, key, solver) is not Outcome.NEVER_RAN for run in runs):
            return probe
        if solver not in self._elsewhere:
            self._elsewhere[solver] = self._try_other_shapes(name, solver)
        return evolve(probe, elsewhere=self._elsewhere[solver])

    def _try_other_shapes(self, name: str, solver: str) -> tuple[ShapeRun, ...]:
        """The smallest shapes that keep the solver, until it verifies on one."""
        keys: set[str] = set()
        for find_db in self._result.finds.values():
            holding = find_db.text.keys_with(solver)
            keys.update(key for key in holding if solver in find_db.entries(key))
        reproducible = [key for key in sorted(keys) if driver_arguments(key)]
        tried = []
        for number, key in enumerate(nsmallest(_OTHER_SHAPES_TRIED, reproducible, _work), 1):
            run = self._drive(f"{name}-other{number}", key, solver)
            tried.append(ShapeRun(key, run))
            if self._outcome(run, key, solver) is Outcome.VERIFIED:
                break
        return tuple(tried)

    def _outcome(self, run: Run, key: str, solver: str | None) -> Outcome:
        return outcome_of(run, self._sandbox.logs, key, solver)

    def _drive(self, name: str, key: str, solver: str | None) -> Run:
        arguments = [*(driver_arguments(key) or ()), "-V", "1", "-i", "1"]
        variables = {"MIOPEN_FIND_MODE": "normal"}
        if solver:
            variables["MIOPEN_DEBUG_FIND_ONLY_SOLVER"] = solver
        if arguments[0] == "convint8":
            # Older drivers have an INT8 output. At this level the log shows which key they ran.
            variables["MIOPEN_LOG_LEVEL"] = "6"
        run = self._sandbox.run(name, arguments, self._db, variables)
        if self._outcome(run, key, solver) is Outcome.NO_VERDICT:
            self._sandbox.show_launcher_output()
        return run


def _work(key: str) -> int:
    problem = parse_key(key)
    assert problem
    return problem.multiplications
