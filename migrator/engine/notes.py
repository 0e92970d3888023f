"""What several commands say of a planned step."""

from migrator.errors import InputError
from migrator.planning.plan import Step
from migrator.support.refusal import RefusalKind
from migrator.support.words import counted


def unverifiable_note(step: Step) -> str:
    return f"{counted(len(step.unverifiable), 'entry')} unverifiable: {step.unverifiable[0].reason}"


def step_notes(step: Step) -> tuple[str, ...]:
    notes = list(step.notes)
    if step.spared:
        notes.append(f"it spares {counted(len(step.spared), 'entry')} that the gate would remove")
    if step.unverifiable:
        notes.append(unverifiable_note(step))
    if step.undecided and not step.lacks_a_fact:
        example = step.undecided[0]
        notes.append(
            f"{counted(len(step.undecided), 'entry')} undecided and kept, "
            f"such as {example.solver} on {example.key} ({example.reason})"
        )
    return tuple(notes)


def require_no_clash(step: Step) -> None:
    if step.is_refused_for(RefusalKind.CLASH):
        raise InputError(
            f"on {step.before.name.base}, {step.refusal}",
            "Narrow the rename with `when`, or drop one of the two entries first.",
            file=step.migration.path,
        )
