"""The errors that the package raises. Each knows its exit code, its place and the next step."""

from os import PathLike


class MigratorError(Exception):
    """The base of every error: a problem, where it is, and the step that mends it."""

    exit_code = 1

    def __init__(
        self,
        problem: str,
        next_step: str,
        *,
        file: str | PathLike[str] | None = None,
        line: int | None = None,
    ) -> None:
        super().__init__(problem)
        self.problem = problem
        self.next_step = next_step
        self.file = file
        self.line = line

    @property
    def located_problem(self) -> str:
        if self.file is None:
            return self.problem
        line = f":{self.line}" if self.line else ""
        return f"{self.file}{line}: {self.problem}"

    def __str__(self) -> str:
        return f"{self.located_problem}. {self.next_step}"


class InputError(MigratorError):
    """Bad usage or bad input. Nothing was written."""

    exit_code = 2


class NewerFormatError(InputError):
    """A stored file comes from a later release."""

    def __init__(self, found: int, file: str | PathLike[str]) -> None:
        super().__init__(
            f"format {found} is newer than this release can read", "Upgrade migrator.", file=file
        )


class WriteError(MigratorError):
    """A write failed. It was undone, or the next command finishes it."""
