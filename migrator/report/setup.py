"""What `init`, `new`, `git-setup` and the merge driver say."""

from collections import Counter
from collections.abc import Iterator, Sequence

from migrator.changes.merge import Conflict
from migrator.commands.git_setup import GitSetup
from migrator.commands.init import Initialised
from migrator.commands.new import NewMigration
from migrator.drafting.scope import DraftedRule
from migrator.report.terminal import (
    Line,
    Painted,
    entry_counts,
    first_few,
    matches_elsewhere,
    wrapped,
)
from migrator.support.words import counted, listed

_MOST_ROWS = 20
_MOST_CONFLICTS = 300
_DETAILED_CONFLICTS = 5


def init_lines(result: Initialised) -> Iterator[Line]:
    yield f"Wrote {result.config}"
    found = f"Found {counted(len(result.dbs), 'DB')}"
    yield f"{found}: {listed(result.dbs, 8)}" if result.dbs else found
    if result.migrations:
        yield f"Copied {counted(len(result.migrations), 'known migration')} to migrations/"
        yield "Next: migrate status"
    else:
        yield 'Next: migrate new "TITLE"'


def new_lines(result: NewMigration) -> Iterator[Line]:
    yield from _log_lines(result) if result.imported is None else _import_lines(result)
    if result.path:
        yield f"Wrote {result.path}"
        yield "Next: edit it, then run `migrate plan`"


def _log_lines(result: NewMigration) -> Iterator[Line]:
    for id, count in result.explained.items():
        yield f"{id} explains {counted(count, 'failure')}"
        if passing := result.passing.get(id):
            warning = f"  but it also drops {counted(passing, 'entry')} that did not fail"
            yield [Painted(warning, "yellow"), ". If the log is whole, the rule is too wide."]
    for refusal in result.unsound[:_MOST_ROWS]:
        yield from wrapped(f"Not drafted: {refusal}")
    if result.not_droppable:
        failures = counted(len(result.not_droppable), "failure")
        yield f"{failures} unexplained, which no migration can be drafted for:"
        yield from first_few(result.not_droppable, _MOST_ROWS, "  ")
    if result.drafted:
        forms = [counted(len(result.rules), "rule")] if result.rules else []
        if result.listed:
            forms.append(f"a list of {result.listed:,}" if result.rules else "a list")
        failures = counted(result.drafted, "failure")
        form = " and ".join(forms)
        yield f"{failures} unexplained, and drafted as {form}. A log is not evidence."
        for rule in result.rules:
            yield from rule_lines(rule)
            if rule.elsewhere:
                yield from wrapped(matches_elsewhere(rule.elsewhere), "    ")
    elif result.not_droppable:
        yield "No migration was drafted."
    elif result.passing:
        wrongly = counted(sum(result.passing.values()), "entry")
        yield f"0 unexplained, but {wrongly} would go without having failed. Nothing was drafted."
    elif not result.path:
        yield "0 unexplained, so no migration was drafted."


def rule_lines(rule: DraftedRule) -> Iterator[Line]:
    yield from wrapped(f"drop {', '.join(rule.solvers)}", "  ")
    if rule.when:
        yield [Painted(f"    when {rule.when}", "cyan")]
    if rule.archs:
        yield from wrapped(f"on {', '.join(rule.archs)}", "    ")
    for note in rule.notes:
        yield from wrapped(note, "    ")


def _import_lines(result: NewMigration) -> Iterator[Line]:
    if result.path:
        yield f"{entry_counts(result.imported or 0, result.imported_configs)} to import"
    else:
        yield "No migration was drafted: nothing there both matches and is missing from the DBs."
    for reason, count in result.left_out.items():
        yield f"  {count:,} left out, {reason}"
    if result.kept:
        shapes = counted(len(result.kept), "shape")
        yield f"{shapes} in several user DBs. The line with the best time is kept:"
    for tuning in result.kept[:_MOST_ROWS]:
        (path, time), *others = tuning.times.items()
        yield f"  {tuning.key}"
        yield f"    {time:g} ms from {path}, not {listed(f'{time:g}' for _, time in others)}"
    rest = Counter(next(iter(tuning.times)) for tuning in result.kept[_MOST_ROWS:])
    for path, count in rest.most_common():
        yield f"  and {count:,} more from {path}"


def git_setup_lines(result: GitSetup) -> Iterator[Line]:
    yield (
        "Installed the diff and merge drivers in this clone. "
        "Each clone runs `migrate git-setup` once."
    )
    yield f"Next: commit {result.attributes}"


def conflict_lines(name: str, conflicts: Sequence[Conflict]) -> Iterator[Line]:
    yield f"{name}: conflict, both sides changed {counted(len(conflicts), 'entry')}"
    for position, conflict in enumerate(conflicts[:_MOST_CONFLICTS]):
        yield f"  {conflict.solver} on {conflict.key}"
        if position < _DETAILED_CONFLICTS:
            yield f"    ours:   {conflict.ours or 'removed'}"
            yield f"    theirs: {conflict.theirs or 'removed'}"
    if len(conflicts) > _MOST_CONFLICTS:
        yield f"  and {len(conflicts) - _MOST_CONFLICTS:,} more"
    yield from wrapped(
        "Next: take all of this DB's files from the side that re-tuned it, "
        "with `git checkout REV -- FILES`. Then run `migrate adopt` and `migrate apply`, "
        "which makes the other side's migrations again."
    )
