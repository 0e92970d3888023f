"""`why` for a terminal."""

from collections.abc import Iterable, Iterator

from migrator.commands.why import Explanation
from migrator.report.terminal import Line, Painted, evidence_label, table, wrapped
from migrator.review.key_history import KeyHistory, PastChange
from migrator.support.words import counted

_MOST_STORIES = 6


def why_lines(explanation: Explanation) -> Iterator[Line]:
    explained = [explanation, *explanation.more] if explanation.key else []
    blocks: list[Iterable[Line]] = list(map(wrapped, explanation.notes))
    if explanation.shapes > _MOST_STORIES:
        blocks.append(_shape_rows(explained))
    else:
        blocks += map(_key_lines, explained)
    if explanation.shapes > 1:
        shapes = counted(explanation.shapes, "shape")
        blocks.append([f"{db} has {n:,} of the {shapes}." for db, n in explanation.held.items()])
    if explanation.omitted:
        more = counted(explanation.omitted, "more key")
        blocks.append([f"That is on {more}. To see them:", f"  {explanation.query}"])
    elif explanation.shapes and explanation.query:
        blocks.append(["To see the entries that the warnings fit:", f"  {explanation.query}"])
    for position, block in enumerate(blocks):
        if position:
            yield ""
        yield from block


def _shape_rows(explained: list[Explanation]) -> Iterator[Line]:
    rows = [("shape", "held by")]
    for each in explained:
        holders = [_holder(story) for story in each.dbs if story.entries]
        rows.append((each.key, ", ".join(holders) or "none"))
    yield from table(rows, "<<")


def _holder(story: KeyHistory) -> str:
    gate = story.entries[0].gated_by
    return f"{story.db} (winner gated by {gate})" if gate else story.db


def _key_lines(explanation: Explanation) -> Iterator[Line]:
    yield explanation.key
    if explanation.perf_key != explanation.key:
        yield f"perf key: {explanation.perf_key}"
    if sizes := explanation.sizes:
        for unit in ("elements", "bytes"):
            yield f"{unit}: " + ", ".join(f"{t} {sizes[f'{t}_{unit}']:,}" for t in "xwy")
    absent = []
    for story in explanation.dbs:
        if story.entries or story.changes or story.perf_entries or story.faults:
            yield ""
            yield from _story(story, show_keys=explanation.perf_key == explanation.key)
        else:
            absent.append(story.db)
    if absent:
        yield ""
        yield f"Not in {', '.join(absent)}."


def _story(story: KeyHistory, show_keys: bool) -> Iterator[Line]:
    yield [Painted(story.db, "cyan"), ":" if story.entries else ": no find entry"]
    for fault in story.faults:
        yield [Painted(f"  {fault}", "red")]
    yield from _held_entries(story, show_keys)
    used = {entry.solver for entry in story.entries}
    for solver, config in story.perf_entries.items():
        if solver not in used:
            yield f"  perf entry only: {solver}:{config}"
    for change in story.changes:
        yield from _past_change(change, show_keys)


def _held_entries(story: KeyHistory, show_keys: bool) -> Iterator[Line]:
    show_places = show_keys or len({entry.file for entry in story.entries}) > 1
    place = None
    for entry in story.entries:
        if show_places and place != (entry.file, entry.key):
            place = entry.file, entry.key
            yield f"  {entry.key} in {entry.file}"
        text = f"  {entry.time} ms  {entry.solver}, workspace {entry.workspace}"
        if entry.gated_by:
            yield [text, Painted(f"  gated by {entry.gated_by}", "yellow")]
        else:
            yield text
        if entry.config:
            yield f"      {entry.config}"
        if entry.fails and story.test:
            detail = f" ({entry.fails}): {story.test.receipt}"
            yield [Painted("      fails StaticFDBSync", "red"), detail]


def _past_change(change: PastChange, show_key: bool) -> Iterator[Line]:
    cause = change.migration
    if change.kind == "revert":
        cause = f"the revert of {cause}"
    detail = f" by {cause} on {change.time[:10]}: {change.solver}:{change.value}"
    yield [Painted(f"  {change.action}", "red"), detail]
    if show_key:
        yield f"      {change.key}"
    if change.config:
        yield f"      {change.config}"
    if change.evidence:
        label = evidence_label(change.evidence, method=change.method)
        yield f"      {label}: {', '.join(change.receipts)}"
    if change.lapsed:
        yield [Painted("      its evidence does not count today", "red"), f": {change.lapsed}"]
