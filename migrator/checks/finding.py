"""One thing that `check` found."""

from typing import Literal

from attrs import frozen

Severity = Literal["error", "warning", "pre-existing"]


@frozen(kw_only=True)
class Finding:
    """One problem. `items` says exactly what is wrong, such as which entries.

    `db` is empty for a problem that belongs to no one DB.
    """

    kind: str
    db: str
    message: str
    next_step: str
    file: str
    line: int | None = None
    migration: str | None = None
    severity: Severity = "error"
    items: tuple[str, ...] = ()

    def is_within(self, other: "Finding") -> bool:
        """Whether the other says all that this one does."""
        if (self.kind, self.db, self.migration) != (other.kind, other.db, other.migration):
            return False
        return set(self.items or [self.message]) <= set(other.items or [other.message])


def unless_strict(strict: bool) -> Severity:
    """A warning, unless `--strict` makes it fail."""
    return "error" if strict else "warning"
