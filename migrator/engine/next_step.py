"""The next steps that messages recommend."""

import shlex

from migrator.support.refusal import Refusal, RefusalKind

RETRACT_COMMAND = "migrate retract RECEIPT --reason TEXT"
DRAFT_AND_VERIFY = 'migrate verify --gtest PATH/TO/miopen_gtest --draft "TITLE"'
PIN_OR_RETRACT = (
    "Pin the toolchain that you ship, with `toolchain` under [evidence] in migrate.toml, "
    f"or set a run aside with `{RETRACT_COMMAND}`."
)
# The operations of an applied rename cannot change, but what it depends on can.
MEND_CLASH = (
    "Write a migration that drops the old solver's entry there, "
    "and name it under depends_on in the rename."
)
_MOST_DBS_NAMED = 3
# Whatever else is refused needs a new receipt.
_NEEDS = {
    RefusalKind.MISSING_FACT: "edit",
    RefusalKind.CLASH: "edit",
    RefusalKind.READ_ONLY: "edit",
    RefusalKind.TOO_SLOW: "edit",
    RefusalKind.PREREQUISITE: "prerequisite",
    RefusalKind.UNVERIFIABLE: "other-test",
    RefusalKind.CONFLICT: "retract",
}


def need_of(refusal: Refusal) -> str:
    """What would lift a refusal, as `status --json` words it."""
    return _NEEDS.get(refusal.kind, "verify")


def draft_command(receipt_path: str) -> str:
    return f'migrate new "TITLE" --from-log {shlex.quote(receipt_path)}'


def on_dbs(verb: str, dbs: list[str]) -> str:
    if len(dbs) > _MOST_DBS_NAMED:
        return f"migrate {verb} --all"
    return f"migrate {verb} " + " ".join(f"--db {db}" for db in dbs)
