"""Holding a log to the controls that `verify` would, before anything is drafted from it."""

from collections import Counter

from migrator.dbfiles.records import Entry
from migrator.drafting.rule_finding.finder import FoundRule
from migrator.engine.context import DbContext
from migrator.errors import InputError
from migrator.evidence.failures import REJECTIONS, Check, Failure
from migrator.evidence.methods.dbsync.controls import Controls, count_entries, matched_entries
from migrator.evidence.receipt import Claim
from migrator.evidence.verdict import Standard
from migrator.support.reading import StrPath
from migrator.support.refusal import RefusalKind
from migrator.support.words import counted


def line_of(db: DbContext, failure: Failure) -> dict[str, Entry]:
    find_db = db.database.files.get(db.name.hip_find_file)
    return find_db.entries(failure.key) if find_db else {}


def holds(db: DbContext, failure: Failure) -> bool:
    return failure.solver in line_of(db, failure)


def require_sound_build(
    db: DbContext,
    failures: list[Failure],
    drafted: list[Failure],
    rules: list[FoundRule],
    sweeping: bool,
    path: StrPath | None,
) -> bool:
    """Returns whether the list of what no rule matches is sweeping."""
    held = {failure.entry for failure in drafted if holds(db, failure)}
    listed = Counter(solver for _, solver in held.difference(*(rule.entries for rule in rules)))
    with_a_reason = [rule.entries for rule in rules if rule.is_on_the_problem]
    wholesale = Counter(solver for _, solver in held.difference(*with_a_reason))
    controls = _controls(db, failures, drafted)

    for solver in sorted({solver for _, solver in held} | controls.unknown_solvers):
        is_long = listed[solver] > controls.longest_list(solver)
        refusal = controls.refusal_by_part(solver) if is_long else controls.refusal(solver)
        if refusal:
            next_step = "Such a build rejects good entries. Mend it, and run the test again."
            if refusal.kind is RefusalKind.UNKNOWN_PART:
                next_step = "Then run this command again."
            raise InputError(f"nothing was drafted: {refusal}", next_step, file=path)
    for solver, count in wholesale.most_common():
        if count > controls.longest_list(solver) and not sweeping:
            raise InputError(
                f"nothing was drafted: {counted(count, 'entry')} of {solver} failed on "
                f"{db.name.base}, of {controls.entries_of(solver):,}, "
                "which is what a build with a mismatched part looks like",
                "Check the build. If it is right, write the rule, or add --sweeping.",
                file=path,
            )
    return any(count > controls.longest_list(solver) for solver, count in listed.items())


def _controls(db: DbContext, failures: list[Failure], drafted: list[Failure]) -> Controls:
    pending = map(Claim.of, db.planner.sequence())
    matched = matched_entries(pending) | {f.entry for f in drafted if holds(db, f)}
    unknown = frozenset(f.solver for f in drafted if f.check is Check.UNKNOWN_SOLVER)
    matched_counts = Counter(solver for _, solver in matched)
    entries = count_entries(db.database)
    for solver in unknown:  # These are drafted whole.
        matched_counts[solver] = entries[solver]
    rejected = {f.entry for f in failures if f.check in REJECTIONS and holds(db, f)}
    return Controls(
        matched=matched_counts,
        unmatched=entries - matched_counts,
        failing=Counter(solver for _, solver in rejected - matched),
        unknown_solvers=unknown,
        standard=Standard(db.settings.policy),
    )
