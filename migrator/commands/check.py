"""`check`: the CI gate. It derives everything again, and reads no cache."""

from collections.abc import Sequence
from pathlib import Path

from migrator.checks.run import Check, CheckOptions, check_commit, check_files
from migrator.checks.user_db import check_user_dbs
from migrator.errors import InputError
from migrator.state.workspace import NO_SELECTION, Selection, Workspace
from migrator.support.arguments import several
from migrator.support.reading import StrPath

__all__ = ["Check", "check"]


def check(
    workspace: Workspace,
    selection: Selection = NO_SELECTION,
    *,
    base: str | None = None,
    strict: bool = False,
    user_dbs: Sequence[StrPath] = (),
    staged: bool = False,
    with_changes: bool = False,
) -> Check:
    """With `base`, only what is new since that revision fails. With `strict`, unfinished work does.

    With `user_dbs`, it checks those files or folders in place of the workspace's DBs. With
    `staged`, it checks what a commit would hold. `with_changes`, it also sums up what has changed.
    """
    if user_dbs:
        if base or staged:
            flag = "--base" if base else "--staged"
            problem = f"--user-db and {flag} exclude each other: a user DB is not in git"
            raise InputError(problem, "Run one check for each.")
        places = list(map(Path, several(user_dbs)))
        count, findings = check_user_dbs(workspace, selection, places, strict)
        return Check(count, tuple(findings), ())
    run = check_commit if staged else check_files
    return run(workspace, base, CheckOptions(selection, strict, with_changes))
