"""Phrases and rows for a DB's changes, shared by the text and Markdown reports."""

from collections.abc import Iterator
from math import ceil
from statistics import median

from migrator.engine.summary import Cause, Counts, DbDelta, EntryDelta
from migrator.engine.winners import LostWinner
from migrator.report.terminal import evidence_label
from migrator.support.words import counted

SIGNS = {"removed": "-", "added": "+", "changed": "~"}
_BAR = 30


def counts_text(counts: Counts) -> str:
    numbers = {
        "removed": counts.removed - counts.renamed,
        "added": counts.added - counts.renamed,
        "changed": counts.changed,
        "renamed": counts.renamed,
    }
    phrases = [f"{number:,} {action}" for action, number in numbers.items() if number > 0]
    return ", ".join(phrases) or "none"


def total(delta: DbDelta, kind: str) -> Counts:
    parts = [file.entries for file in delta.files if file.kind == kind]
    return Counts(
        removed=sum(part.removed for part in parts),
        added=sum(part.added for part in parts),
        changed=sum(part.changed for part in parts),
        renamed=sum(part.renamed for part in parts),
    )


def ratio(slowdown: float | None) -> str:
    return "n/a" if slowdown is None else f"{slowdown:,.2f}x"


def backing(cause: Cause) -> str:
    if cause.kind == "revert":
        return "reverted"
    return evidence_label(cause.evidence, cause.carried, cause.method)


def alarms(delta: DbDelta) -> Iterator[str]:
    """What `check` would find in this change."""
    if delta.changed_by_hand:
        yield f"{counted(delta.changed_by_hand, 'entry')} removed or edited outside the tool"
    if delta.lacks_perf_db:
        yield "the perf-db is missing"
    if delta.missing_perf:
        yield f"{counted(len(delta.missing_perf), 'tunable entry')} newly without a perf entry"
    if delta.lines_with_repeats:
        verb = "repeats" if delta.lines_with_repeats == 1 else "repeat"
        yield f"{counted(delta.lines_with_repeats, 'line')} now {verb} a solver"


def winners_summary(delta: DbDelta) -> Iterator[str]:
    lost = delta.lost_winners
    if not lost:
        return
    headline = f"{counted(len(lost), 'winner')} lost"
    if delta.median_slowdown is not None:
        headline += f"; slowdown median {delta.median_slowdown:,.1f}x"
        headline += f", worst {ratio(delta.worst_slowdown)}"
    yield headline
    if naive := sum(entry.naive for entry in lost):
        yield f"{counted(naive, 'line')} now won by a naive solver"
    if doomed := sum(entry.doomed_by is not None for entry in lost):
        yield f"{counted(doomed, 'line')} now won by an entry that a pending migration removes"
    if emptied := len(delta.emptied_keys):
        yield f"{counted(emptied, 'key')} left empty, where MIOpen will search at run time"


def gains_summary(delta: DbDelta) -> Iterator[str]:
    speedups = [line.speedup for line in delta.won_back if line.speedup]
    new_keys = sum(line.previous is None for line in delta.won_back)
    if faster := len(delta.won_back) - new_keys:
        text = f"{counted(faster, 'winner')} won back"
        if speedups:
            text += f"; speed-up median {median(speedups):,.1f}x, best {ratio(max(speedups))}"
        yield text
    if new_keys:
        yield f"{counted(new_keys, 'key')} won back, where MIOpen had to search at run time"


def shown_changes(delta: DbDelta) -> list[EntryDelta]:
    """A rename shows once, under its old name."""
    return [change for change in delta.changes if not change.renamed_from]


def histogram_rows(delta: DbDelta) -> Iterator[tuple[str, str, str]]:
    most = max(delta.slowdown_histogram.values(), default=1)
    for label, count in delta.slowdown_histogram.items():
        yield label, f"{count:,}", "#" * ceil(count * _BAR / most)


def succession(lost: LostWinner) -> str:
    text = f"{lost.solver} -> {lost.successor or 'nothing'}"
    if lost.doomed_by:
        text += f", removed next by {lost.doomed_by}"
    return text


def change_text(change: EntryDelta) -> str:
    if change.renamed_to:
        return f"~ {change.key} {change.solver} -> {change.renamed_to}:{change.before}"
    values = " -> ".join(value for value in (change.before, change.after) if value is not None)
    text = f"{SIGNS[change.action]} {change.key} {change.solver}:{values}"
    return f"{text}, a repeat" if change.repeat else text
