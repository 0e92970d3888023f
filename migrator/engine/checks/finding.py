"""One thing that `check` found."""

from typing import Literal

from attrs import frozen

Severity = Literal["error", "warning", "pre-existing"]


@frozen(kw_only=True)
class Finding:
    """`items` says exactly what is wrong. It was in the base already if the base has all of the same."""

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
        same_subject = (self.kind, self.db, self.migration) == (
            other.kind,
            other.db,
            other.migration,
        )
        return same_subject and set(self.items or [self.message]) <= set(
            other.items or [other.message]
        )
