"""What the commands that write a DB or its state say afterwards."""

from collections.abc import Iterator

from migrator.commands.adopt import Adoption
from migrator.commands.apply import Application, AppliedDb, Outcome
from migrator.commands.retract import Retraction
from migrator.commands.revert import Reversion
from migrator.engine import next_step
from migrator.report.terminal import (
    Line,
    Painted,
    entry_counts,
    evidence_label,
    short,
    table,
    wrapped,
)
from migrator.support.words import counted

_DETAIL = " " * 11


def apply_lines(application: Application) -> Iterator[Line]:
    for db in application.dbs:
        yield from _applied_db(db)


def revert_lines(reversion: Reversion) -> Iterator[Line]:
    if not reversion.dbs:
        yield f"Nothing to do: no selected DB has had {reversion.id}."
    for db in reversion.dbs:
        yield f"{db.db}: reverted {reversion.id}, {entry_counts(db.entries, db.perf_entries)}"
        if db.retuned:
            yield f"  left alone: the lines of {counted(len(db.retuned), 'entry')} re-tuned since"
        if db.pruned:
            yield f"  not brought back: {counted(len(db.pruned), 'key')} pruned since"
        yield from _digests(db.digests)


def adopt_lines(adoption: Adoption) -> Iterator[Line]:
    for db in adoption.dbs:
        if db.adopted:
            yield f"{db.db}: adopted"
            yield from _digests(db.digests)
        else:
            yield f"{db.db}: nothing to do, its ledger knows these files"
        for id, count in db.regressed.items():
            entries = counted(count, "entry")
            fate = f"has lost {entries}" if id in db.adding else f"matches {entries} again"
            yield [Painted("  regressed", "red"), f": {id} {fate}"]
    if regressed := [db.db for db in adoption.dbs if db.regressed]:
        yield f"Next: {next_step.on_dbs('apply', regressed)}"


def retract_lines(retraction: Retraction) -> Iterator[Line]:
    yield f"{retraction.db}: receipt {retraction.receipt} is set aside"
    for id, step in retraction.next_steps.items():
        yield from wrapped(f"{id} rests on it, so `migrate check` fails. {step}", "  ")


def _applied_db(db: AppliedDb) -> Iterator[Line]:
    if db.drift:
        reason = ", because its files have drifted from its ledger"
        yield [f"{db.db}: ", Painted("refused", "red"), reason]
        yield _next(next_step.adopt(db.db).text)
        return
    shown = [outcome for outcome in db.outcomes if outcome.result != "unchanged" or outcome.notes]
    yield f"{db.db}:" if shown else f"{db.db}: nothing to do"
    for outcome in shown:
        yield from _outcome(outcome)
    if any(outcome.result == "applied" for outcome in shown):
        yield from _digests(db.digests)
    for step in dict.fromkeys(outcome.next_step for outcome in shown if outcome.next_step):
        yield _next(step)


def _outcome(outcome: Outcome) -> Iterator[Line]:
    evidence = evidence_label(outcome.evidence, outcome.carried, outcome.method)
    colour, detail = {
        "applied": ("green", f"{entry_counts(outcome.entries, outcome.perf_entries)}, {evidence}"),
        "clean": ("green", "matches nothing"),
        "unchanged": ("reset", "nothing more to change"),
        "refused": ("red", outcome.reason),
    }[outcome.result]
    yield [Painted(f"  {outcome.result:<8}", colour), f" {outcome.id}: {detail}"]
    for note in outcome.notes:
        yield from wrapped(f"note: {note}", _DETAIL)


def _next(step: str) -> str:
    return f"  Next: {step[0].lower()}{step[1:].removesuffix('.')}"


def _digests(digests: dict[str, str]) -> Iterator[str]:
    return table(((name, short(digest)) for name, digest in digests.items()), "<<", "  ")
