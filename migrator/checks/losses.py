"""What a change takes from a DB with no migration."""

import shlex
from collections.abc import Iterator

from migrator.checks.finding import Finding, finding_on, unless_strict
from migrator.engine import next_step
from migrator.evidence.methods.registry import METHODS
from migrator.review.comparison import BaseComparison
from migrator.review.notices import loss_text
from migrator.rules.migration import DEFAULT_METHOD
from migrator.support.words import counted


def losses(comparison: BaseComparison, strict: bool) -> Iterator[Finding]:
    db = comparison.now
    outside = comparison.outside_changes()
    put_back = _put_back(comparison)
    for id, count in (outside.gated + outside.gated_in_retunes).items():
        message = f"{id}: {counted(count, 'gated entry')} removed outside the tool"
        if id in outside.gated:
            migration = db.graph.get(id)
            command = METHODS[migration.evidence if migration else DEFAULT_METHOD].command
            step = f"{put_back} {next_step.verify(db.name, command).text}"
            yield finding_on(db, "outside", message, step, migration=id)
        else:
            step = "They went with a refresh, so no evidence backs that."
            yield finding_on(db, "outside", message, step, "warning", migration=id)
    by_migration = f"{put_back} Then have a migration do it: `{next_step.DRAFT_AND_VERIFY}`."
    if entries := outside.clean_up:
        message = f"{counted(len(entries), 'entry')} taken from lines that were not tuned again"
        yield finding_on(db, "clean-up", message, by_migration, items=entries)
    if entries := outside.edits:
        message = f"{counted(len(entries), 'entry')} edited outside the tool"
        yield finding_on(
            db, "hand-edit", message, by_migration, unless_strict(strict), items=entries
        )
    if (outside.lost_keys or outside.lost_files) and not outside.reason:
        declare = f'migrate adopt --db {db.name.base} --reason "WHY"'
        step = f"If that is meant, say why with `{declare}`. If not, restore them from git."
        items = [*outside.lost_files, *outside.lost_keys]
        yield finding_on(db, "lost", loss_text(outside), step, items=items)


def _put_back(comparison: BaseComparison) -> str:
    db = comparison.now
    paths = [db.workspace.relative(path) for path in db.files.paths.values()]
    checkout = shlex.join(["git", "checkout", comparison.revision, "--", *paths])
    adopt = next_step.adopt(db.name.base).command
    return f"Put those entries back, or the whole DB with `{checkout}`, and run `{adopt}`."
