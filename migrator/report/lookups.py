"""`why`, `retune` and `fleet` for a terminal."""

import shlex
from collections.abc import Iterator

from migrator.commands.fleet import Fleet
from migrator.commands.retune import Retuning
from migrator.commands.why import Explanation
from migrator.engine.key_story import KeyStory
from migrator.report.delta import ratio, succession
from migrator.report.terminal import Line, Painted, evidence_label, table


def why_lines(explanation: Explanation) -> Iterator[Line]:
    yield explanation.key
    if explanation.perf_key != explanation.key:
        yield f"perf key: {explanation.perf_key}"
    found = [
        story for story in explanation.dbs if story.entries or story.changes or story.perf_entries
    ]
    for story in found:
        yield ""
        yield from _story(story, show_keys=explanation.perf_key == explanation.key)
    if absent := [story.db for story in explanation.dbs if story not in found]:
        yield ""
        yield f"Not in {', '.join(absent)}."


def retune_lines(retuning: Retuning) -> Iterator[Line]:
    """A shell script: everything but the commands is a comment."""
    if not retuning.dbs:
        yield "# No shape has lost its winner."
    for db in retuning.dbs:
        yield f"# {db.db}: run these on {db.machine}"
        for shape in db.shapes:
            yield f"# {ratio(shape.lost.slowdown)} {shape.lost.key}: {succession(shape.lost)}"
            yield (
                shlex.join(shape.command)
                if shape.command
                else "# MIOpenDriver cannot reproduce this key."
            )


def fleet_lines(fleet: Fleet) -> Iterator[Line]:
    if not fleet.jobs:
        yield "No DB is waiting for a machine."
        return
    rows = [
        (j.db, j.arch, str(j.cu or "any"), f"{len(j.migrations)}", f"{j.entries:,}", j.product)
        for j in fleet.jobs
    ]
    yield from table([("DB", "arch", "CUs", "migrations", "entries", "product"), *rows], "<<>>><")


def _story(story: KeyStory, show_keys: bool) -> Iterator[Line]:
    yield [Painted(story.db, "cyan"), ":" if story.entries else ": no find entry"]
    place = None
    for entry in story.entries:
        if place != (entry.file, entry.key) and (
            show_keys or len({e.file for e in story.entries}) > 1
        ):
            place = entry.file, entry.key
            yield f"  {entry.key} in {entry.file}"
        gated = [Painted(f"  gated by {entry.gated_by}", "yellow")] if entry.gated_by else []
        yield [f"  {entry.time} ms  {entry.solver}, workspace {entry.workspace}", *gated]
        if entry.config:
            yield f"      {entry.config}"
        if entry.fails and story.test:
            yield [
                Painted("      fails StaticFDBSync", "red"),
                f" ({entry.fails}): {story.test.receipt}",
            ]
    used = {entry.solver for entry in story.entries}
    for solver, config in story.perf_entries.items():
        if solver not in used:
            yield f"  perf entry only: {solver}:{config}"
    for change in story.changes:
        cause = f"the revert of {change.migration}" if change.kind == "revert" else change.migration
        yield [
            Painted(f"  {change.action}", "red"),
            f" by {cause} on {change.time[:10]}: {change.solver}:{change.value}",
        ]
        yield from (
            f"      {detail}"
            for detail in (change.key if show_keys else "", change.config)
            if detail
        )
        if change.evidence:
            yield f"      {evidence_label(change.evidence)}: {', '.join(change.receipts)}"
