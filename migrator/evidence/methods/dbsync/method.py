"""The `dbsync` method: StaticFDBSync on the DB as it is, then on what the migrations make of it."""

from functools import partial
from typing import TYPE_CHECKING, ClassVar

from attrs import evolve

from migrator.changes.edits import without
from migrator.dbfiles.database import Database
from migrator.dbfiles.keys import parse_key
from migrator.dbfiles.names import DbName, is_find_file
from migrator.dbfiles.records import Entry
from migrator.dbfiles.solvers import is_mlir
from migrator.evidence.log import Logs
from migrator.evidence.methods.base import EvidenceMethod
from migrator.evidence.methods.dbsync.before import Before
from migrator.evidence.methods.dbsync.controls import count_entries, count_unmatched
from migrator.evidence.methods.dbsync.retest import Retest
from migrator.evidence.methods.dbsync.run_result import read_run
from migrator.evidence.methods.dbsync.stand_ins import with_stand_ins
from migrator.evidence.methods.dbsync.trial import TrialJudge
from migrator.evidence.methods.dbsync.verdict import judge_dbsync
from migrator.evidence.receipt import Claim, Receipt, Run, Trial
from migrator.evidence.verdict import Standard, Verdict
from migrator.planning.plan import MigrationPlan
from migrator.support.parallel import in_background

if TYPE_CHECKING:
    from migrator.evidence.pending import Work
    from migrator.evidence.sandbox import Sandbox

_NUMERICS_ROUTE = 'for a drop, set evidence = "numerics" and run `migrate verify --driver PATH`'
_ARCHS_WITHOUT_PARAMETER = ("gfx803", "gfx900", "gfx906")


class DbSync(EvidenceMethod):
    """Confirms a change that answers a failure of StaticFDBSync, and whose result passes it."""

    name = "dbsync"
    program = "gtest"
    program_name = "miopen_gtest"
    tests_whole_db = True
    trial_judge: ClassVar[type[TrialJudge]] = TrialJudge

    def why_unverifiable(self, file: str, key: str, entry: Entry) -> str | None:
        if is_mlir(entry.solver):
            return f"DBSync skips MLIR solvers; {_NUMERICS_ROUTE}"
        if ".OpenCL." in file:
            return f"DBSync does not read OpenCL files; {_NUMERICS_ROUTE}"
        if entry.legacy_algorithm:
            return f"DBSync cannot read legacy values; {_NUMERICS_ROUTE}"
        if not is_find_file(file) and not parse_key(key):
            return "no find key maps to this perf key, so DBSync never reads it"
        return None

    def why_no_test(self, db: DbName) -> str | None:
        if db.arch not in _ARCHS_WITHOUT_PARAMETER:
            return None
        route = f"add one to db_sync.cpp or, {_NUMERICS_ROUTE}"
        return f"DBSync has no test parameter for {db.arch}; {route}"

    def collect(
        self, receipt: Receipt, work: "Work", sandbox: "Sandbox", standard: Standard
    ) -> Receipt:
        """Test all migrations together, then without the refused ones, until a result holds."""
        db = work.db
        claims = _claims(work.plans())
        entries = in_background(partial(count_entries, db))  # While the test runs.
        receipt = evolve(receipt, before=runs_before(sandbox, db, claims))
        verdict = self.judge(receipt, sandbox.logs, db.name, standard)
        if verdict.whole:
            return evolve(receipt, claims=claims)
        before = Before([read_run(run, sandbox.logs, db.name) for run in receipt.before])
        work.learn(verdict.runs[0].failures)
        plans = work.plans()
        receipt = evolve(receipt, unmatched=count_unmatched(entries.result(), _claims(plans)))
        refused: set[str] = set()
        while any(plan.to_confirm for plan in plans):
            trial = _trial(sandbox, receipt, before, db, plans)
            receipt = evolve(receipt, trials=(*receipt.trials, trial))
            verdict = self.judge(receipt, sandbox.logs, db.name, standard)
            if verdict.confirmed:
                break
            # Leaving out what the test has shown to be needless may be all that it takes.
            plans = work.plans(refused, verdict.findings)
            if _claims(plans) == trial.claims:
                refused.update(c.checksum for c in trial.claims if c.checksum in verdict.refusals)
                plans = work.plans(refused, verdict.findings)
        return _with_findings(receipt, verdict)

    def judge(self, receipt: Receipt, logs: Logs, db: DbName, standard: Standard) -> Verdict:
        return judge_dbsync(receipt, logs, db, standard, self.trial_judge)


def runs_before(sandbox: "Sandbox", db: Database, claims: tuple[Claim, ...]) -> tuple[Run, ...]:
    """The test crashes on an unknown solver. Take that out and run again, to see the rest."""
    db, stand_ins = with_stand_ins(db, claims, "config-dropped")
    runs: list[Run] = []
    removed: set[str] = set()
    while True:
        name = _numbered("before", len(runs))
        run = sandbox.run_once(name, db, partial(_test, sandbox, name, db))
        runs.append(evolve(run, without=tuple(sorted(removed)), stand_ins=stand_ins))
        result = read_run(run, sandbox.logs, db.name)
        unknown = result.unknown_solvers - removed
        if not result.error or not unknown:
            return tuple(runs)
        db = _without_solvers(db, unknown)
        removed |= unknown


def _trial(
    sandbox: "Sandbox", receipt: Receipt, before: Before, db: Database, plans: list[MigrationPlan]
) -> Trial:
    claims = _claims(plans)
    result, stand_ins = with_stand_ins(plans[-1].after, claims, "config-added")
    if result is db:  # A relaxation that only spares entries.
        return Trial(claims, receipt.before[0])
    name = _numbered("after", len(receipt.trials))
    retest = Retest(claims)
    if sandbox.tests_every_line or not retest.is_enough(before):
        run = _test(sandbox, name, result)
    else:
        excerpt = retest.excerpt(result)
        lines = len(excerpt.hip_find.text)
        run = evolve(_test(sandbox, name, excerpt), staged=result.digests(), lines=lines)
    return Trial(claims, evolve(run, stand_ins=stand_ins))


def _with_findings(receipt: Receipt, verdict: Verdict) -> Receipt:
    observed = {observation.run: observation for observation in verdict.observations}

    def described(run: Run) -> Run:
        if run.name not in observed:
            return run
        observation = observed[run.name]
        return evolve(run, failing=len(observation.failing), findings=observation.digest)

    trials = tuple(evolve(trial, run=described(trial.run)) for trial in receipt.trials)
    return evolve(receipt, before=tuple(map(described, receipt.before)), trials=trials)


def _claims(plans: list[MigrationPlan]) -> tuple[Claim, ...]:
    return tuple(map(Claim.of, plans))


def _without_solvers(db: Database, solvers: set[str]) -> Database:
    db = db.fork()
    for solver in solvers:
        for key in db.hip_find.keys_with(solver):
            db.hip_find.edit(key, partial(without, solver=solver))
    return db


def _test(sandbox: "Sandbox", name: str, db: Database) -> Run:
    sandbox.say(f"StaticFDBSync, {name}")
    flags = [
        "--gtest_filter=*StaticFDBSync*",
        "--gtest_color=no",
        f"--gtest_output=json:{sandbox.report_path(name)}",
    ]
    run = sandbox.run(name, flags, db, {})
    if read_run(run, sandbox.logs, db.name).error:
        sandbox.show_launcher_output()
    return run


def _numbered(name: str, earlier: int) -> str:
    return f"{name}-{earlier + 1}" if earlier else name
