"""What is said of a migration's plan besides its changes."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from migrator.engine.next_step import MEND_CLASH
from migrator.errors import InputError
from migrator.evidence.methods.registry import METHODS, why_not_allowed
from migrator.planning.plan import MigrationPlan
from migrator.support.refusal import RefusalKind
from migrator.support.words import counted, listed


def plan_notes(plan: MigrationPlan) -> tuple[str, ...]:
    notes = list(plan.notes)
    if plan.changes:
        notes += METHODS[plan.migration.evidence].notes(plan.changes)
    if plan.spared:
        notes.append(f"it spares {counted(len(plan.spared), 'entry')} that the gate would remove")
    if plan.unverifiable:
        notes.append(plan.unverifiable_note)
    if plan.undecided and not plan.lacks_a_fact:
        example = plan.undecided[0]
        notes.append(
            f"{counted(len(plan.undecided), 'entry')} undecided and kept, "
            f"such as {example.solver} on {example.key} ({example.reason})"
        )
    return tuple(notes)


def require_no_clash(plan: MigrationPlan) -> None:
    if plan.is_refused_for(RefusalKind.CLASH):
        raise InputError(
            f"on {plan.before.name.base}, {plan.refusal}",
            MEND_CLASH,
            file=plan.migration.path,
        )


def plan_warnings(plan: MigrationPlan) -> Iterator[str]:
    """What its author should look at twice. Only `plan` works these out."""
    if refusal := why_not_allowed(plan.migration, plan.changes):
        yield f"it will be refused: {refusal}"
    yield from _retuned_listed_entries(plan)
    yield from _most_of_a_solver(plan)
    yield from _unused_configs(plan)


def _retuned_listed_entries(plan: MigrationPlan) -> Iterator[str]:
    db = plan.before
    skipped = []
    for op in plan.migration.operations:
        for (key, solver), configs in (op.selector.entries or {}).items():
            is_held = any(solver in find_db.entries(key) for find_db in db.finds.values())
            if is_held and db.perf and configs.isdisjoint((None, db.config(key, solver))):
                skipped.append(f"{solver} on {key}")
    if skipped:
        count = counted(len(skipped), "listed entry")
        yield f"{count} skipped as re-tuned, since the config has changed: {listed(skipped, 3)}"


def _most_of_a_solver(plan: MigrationPlan) -> Iterator[str]:
    """A condition that holds nearly always may be wrong. Naming a whole solver is deliberate."""
    removed: Counter[str] = Counter()
    for line in plan.changes.find_lines:
        removed.update(line.removed_solvers.difference(line.renames))
    for solver, count in sorted(removed.items()):
        if solver in _whole_solvers(plan):
            continue
        total = 0
        for find_db in plan.before.finds.values():
            total += sum(1 for _ in islice(find_db.text.keys_with(solver), 2 * count))
        if count <= total < 2 * count:
            yield f"it takes most of {solver}: {count:,} of its {counted(total, 'entry')}"


def _unused_configs(plan: MigrationPlan) -> Iterator[str]:
    db = plan.after
    if not db.perf or db.perf_is_sqlite:
        return
    unused = 0
    for solver in _whole_solvers(plan):
        if not any(find_db.keys_with(solver) for find_db in db.finds.values()):
            unused += len(db.perf.keys_with(solver))
    if unused:
        verb = "stays" if unused == 1 else "stay"
        count = counted(unused, "perf entry")
        yield f"{count} that no find entry uses {verb}; a `drop-config` removes those"


def _whole_solvers(plan: MigrationPlan) -> set[str]:
    solvers: set[str] = set()
    for op in plan.migration.operations:
        if "removed" in op.actions:
            solvers.update(filter(op.selector.takes_all_of, op.selector.solvers or ()))
    return solvers
