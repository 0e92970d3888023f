"""What several commands say of a migration's plan."""

from migrator.engine.next_step import MEND_CLASH
from migrator.errors import InputError
from migrator.evidence.methods.registry import METHODS
from migrator.planning.plan import MigrationPlan
from migrator.support.refusal import RefusalKind
from migrator.support.words import counted


def unverifiable_note(plan: MigrationPlan) -> str:
    count = counted(len(plan.unverifiable), "entry")
    return f"{count} unverifiable: {plan.unverifiable[0].reason}"


def plan_notes(plan: MigrationPlan) -> tuple[str, ...]:
    notes = list(plan.notes)
    if plan.changes:
        notes += METHODS[plan.migration.evidence].notes(plan.changes)
    if plan.spared:
        notes.append(f"it spares {counted(len(plan.spared), 'entry')} that the gate would remove")
    if plan.unverifiable:
        notes.append(unverifiable_note(plan))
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
