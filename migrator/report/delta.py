"""Phrases and rows for a DB's changes, shared by the text and Markdown reports."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from math import ceil
from statistics import median

from attrs import asdict

from migrator.changes.slowdowns import LostWinner
from migrator.dbfiles.names import is_find_file
from migrator.report.terminal import evidence_label
from migrator.review.delta import Counts, DbDelta, EntryDelta
from migrator.review.effects import Cause
from migrator.review.outside import NOISE
from migrator.review.thresholds import NearThreshold
from migrator.state.policy import RETIREMENT
from migrator.support.words import counted

SIGNS = {"removed": "-", "added": "+", "changed": "~"}
_FATES = (*SIGNS, "renamed", "removed as repeats", "added as repeats")
_BAR = 30


def counts_text(counts: Counts) -> str:
    return _fates_text(Counter(asdict(counts)))


def entries_text(changes: Iterable[EntryDelta]) -> str:
    """A rename counts once."""
    fates: Counter[str] = Counter()
    for change in changes:
        if change.repeat:
            fates[f"{change.action} as repeats"] += 1
        elif not change.renamed_from:
            fates["renamed" if change.renamed_to else change.action] += 1
    return _fates_text(fates)


def entry_totals(delta: DbDelta) -> tuple[str, str]:
    """For the find entries, and for the perf entries."""
    find = entries_text(change for change in delta.changes if is_find_file(change.file))
    perf = entries_text(change for change in delta.changes if not is_find_file(change.file))
    return find, perf


def solver_rows(delta: DbDelta, *files: str) -> list[tuple[str, str]]:
    """The most changed first."""
    by_solver = defaultdict(list)
    for change in shown_changes(delta):
        if change.file in files:
            by_solver[change.solver].append(change)
    solvers = sorted(by_solver, key=lambda solver: (-len(by_solver[solver]), solver))
    return [(solver, entries_text(by_solver[solver])) for solver in solvers]


def ratio(slowdown: float | None) -> str:
    return "n/a" if slowdown is None else f"{slowdown:,.2f}x"


def state_text(cause: Cause) -> str:
    if cause.kind == "revert":
        return "reverted"
    if cause.lapsed and not cause.evidence:
        return "applied, on evidence that does not count"
    state = "applied" if cause.kind == "apply" else cause.kind
    if cause.evidence:
        return f"{state}, {evidence_label(cause.evidence, cause.carried, cause.method)}"
    if cause.deferred_until:
        state = f"deferred until {cause.deferred_until}"
    return f"{state}, a retirement" if cause.method == RETIREMENT else state


def effect(cause: Cause) -> str:
    if cause.kind == "unverifiable":
        return f"{cause.entries:,} find kept"
    return f"{cause.entries:,} find, {cause.perf_entries:,} perf {cause.fate}"


def rejections(cause: Cause) -> str:
    return ", ".join(f"{why} ({count:,})" for why, count in cause.rejections.items())


def cost(cause: Cause) -> str:
    text = cost_text(cause.winners_lost, cause.median_slowdown, cause.worst_slowdown, cause.emptied)
    return text or "no winner lost"


def cost_text(winners: int, median: float | None, worst: float | None, emptied: int) -> str:
    parts = [f"{counted(winners, 'winner')} lost"] if winners else []
    if median:
        parts.append(f"median {ratio(median)}, worst {ratio(worst)}")
    elif worst:
        parts.append(f"worst {ratio(worst)}")
    if emptied:
        parts.append(f"{emptied:,} left empty")
    return "; ".join(parts)


def alarms(delta: DbDelta) -> Iterator[str]:
    """What `check` would find in this change."""
    for cause in delta.causes:
        if cause.lapsed:
            yield f"the evidence of {cause.migration} does not count today"
    if delta.changed_by_hand:
        yield f"{counted(delta.changed_by_hand, 'entry')} removed or edited outside the tool"
    if delta.lost_lines and not delta.loss_reason:
        yield f"{counted(delta.lost_lines, 'line')} lost with no migration and no reason"
    if delta.lost_files and not delta.loss_reason:
        yield f"{', '.join(delta.lost_files)} deleted with no reason"
    if delta.unmeasured_winners:
        yield f"{counted(len(delta.unmeasured_winners), 'line')} now won by a time of zero or less"
    for file, count in delta.hidden_lines.items():
        yield f"{counted(count, 'key')} now on a second line of {file}, which MIOpen never reads"
    for file, count in delta.run_together.items():
        yield f"{counted(count, 'line')} of {file} now with two records run together"
    if delta.lacks_perf_db:
        yield "the perf-db is missing"
    if delta.missing_perf:
        yield f"{counted(len(delta.missing_perf), 'tunable entry')} newly without a perf entry"
    if delta.lines_with_repeats:
        verb = "repeats" if delta.lines_with_repeats == 1 else "repeat"
        yield f"{counted(delta.lines_with_repeats, 'line')} now {verb} a solver"


def refresh_summary(delta: DbDelta) -> Iterator[str]:
    if not (refresh := delta.refresh):
        return
    parts = []
    if refresh.retuned:
        moved = f"{refresh.faster:,} faster and {refresh.slower:,} slower by over {NOISE - 1:.0%}"
        parts.append(f"{counted(refresh.retuned, 'shape')} tuned again ({moved})")
    if refresh.added:
        parts.append(counted(refresh.added, "new shape"))
    if refresh.perf_lines:
        parts.append(f"new configs alone on {counted(refresh.perf_lines, 'perf line')}")
    yield f"a refresh: {', '.join(parts)}"


def slowdown_summary(delta: DbDelta) -> Iterator[str]:
    counts = []
    if delta.lost_winners:
        counts.append(f"{counted(len(delta.lost_winners), 'winner')} lost")
    if delta.slower_lines:
        counts.append(f"{counted(len(delta.slower_lines), 'line')} slower by a new tuning")
    headline = ", ".join(counts)
    if delta.median_slowdown is not None:
        headline += f"; slowdown median {delta.median_slowdown:,.1f}x"
        headline += f", worst {ratio(delta.worst_slowdown)}"
    if counts:
        yield "the worst slowdowns:" if delta.refresh else headline
    if emptied := len(delta.emptied_keys):
        yield f"{counted(emptied, 'key')} left empty, where MIOpen will search at run time"


def winners_summary(delta: DbDelta) -> Iterator[str]:
    lost = delta.lost_winners
    if naive := sum(entry.naive for entry in lost):
        yield f"{counted(naive, 'line')} now won by a naive solver"
    if doomed := sum(entry.doomed_by is not None for entry in lost):
        yield f"{counted(doomed, 'line')} now won by an entry that a pending migration removes"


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
    if lost.successor == lost.solver:
        return f"{lost.solver}, {lost.time:g} -> {lost.successor_time:g} ms"
    text = f"{lost.solver} -> {lost.successor or 'nothing'}"
    if lost.doomed_by:
        text += f", removed next by {lost.doomed_by}"
    return text


def nearness(near: NearThreshold) -> str:
    """The limit, how far an entry lies from it, and what becomes of that."""
    side = "over" if near.value > near.limit else "under"
    fate = "matched" if near.matched else "kept"
    return f"{near.limit:,}, {abs(near.value - near.limit):,} {side}, {fate}"


def change_text(change: EntryDelta) -> str:
    if change.renamed_to:
        return f"~ {change.key} {change.solver} -> {change.renamed_to}:{change.before}"
    values = " -> ".join(value for value in (change.before, change.after) if value is not None)
    text = f"{SIGNS[change.action]} {change.key} {change.solver}:{values}"
    return f"{text}, a repeat" if change.repeat else text


def _fates_text(fates: Counter[str]) -> str:
    phrases = [f"{fates[fate]:,} {fate}" for fate in _FATES if fates[fate]]
    return ", ".join(phrases) or "none"
