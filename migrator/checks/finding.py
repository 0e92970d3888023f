"""One thing that `check` found."""

from collections.abc import Iterable
from typing import Literal

from attrs import frozen

from migrator.engine.context import DbContext

Severity = Literal["error", "warning", "pre-existing"]


@frozen(kw_only=True)
class Finding:
    """One problem. `items` says exactly what is wrong, such as which entries.

    `db` is empty for a problem that belongs to no one DB.
    If it `can_be_deferred`, `paste` is the TOML that does that.
    """

    kind: str
    db: str = ""
    message: str
    next_step: str
    file: str
    line: int | None = None
    migration: str | None = None
    severity: Severity = "error"
    items: tuple[str, ...] = ()
    can_be_deferred: bool = False
    paste: str | None = None

    def is_within(self, other: "Finding") -> bool:
        """Whether the other says all that this one does."""
        if (self.kind, self.db, self.migration) != (other.kind, other.db, other.migration):
            return False
        return set(self.items or [self.message]) <= set(other.items or [other.message])


def finding_on(
    db: DbContext,
    kind: str,
    message: str,
    next_step: str,
    severity: Severity = "error",
    *,
    migration: str | None = None,
    items: Iterable[object] = (),
    file: str | None = None,
) -> Finding:
    """By default it points at the DB's first file."""
    first_file = next(iter(db.files.paths.values()), db.workspace.dbs)
    return Finding(
        kind=kind,
        db=db.name.base,
        message=message,
        next_step=next_step,
        file=file or db.workspace.relative(first_file),
        migration=migration,
        severity=severity,
        items=tuple(map(str, items)),
    )


def unless_strict(strict: bool) -> Severity:
    """A warning, unless `--strict` makes it fail."""
    return "error" if strict else "warning"
