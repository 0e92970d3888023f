"""What to do next. Every command's advice is worded here."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from migrator.dbfiles.names import DbName
from migrator.engine.status import DbStatus, LastTest, MigrationStatus
from migrator.support.refusal import Refusal, RefusalKind

DRAFT_AND_VERIFY = 'migrate verify --gtest PATH/TO/miopen_gtest --draft "TITLE"'
_RETRACT = "migrate retract RECEIPT --reason TEXT"
PIN_OR_RETRACT = (
    "Pin the toolchain that you ship, with `toolchain` under [evidence] in migrate.toml, "
    f"or set a run aside with `{_RETRACT}`."
)
# The operations of an applied rename cannot change, but what it depends on can.
MEND_CLASH = (
    "Write a migration that drops the old solver's entry there, "
    "and name it under depends_on in the rename."
)
_MOST_DBS_NAMED = 3
_OF_THE_MIGRATION = (
    RefusalKind.MISSING_FACT,
    RefusalKind.READ_ONLY,
    RefusalKind.TOO_SLOW,
    RefusalKind.TOO_WIDE,
)


class Step(NamedTuple):
    """A next step: what it is in a word, the command that starts it, and all of it in words.

    It `is_news` to someone who has just run the test, since running it again would not help.
    """

    need: str
    command: str | None
    text: str
    is_news: bool = False


def apply(db: DbName) -> Step:
    command = f"migrate apply --db {db.base}"
    return Step("apply", command, f"Run `{command}`.")


def adopt(base: str) -> Step:
    command = f"migrate adopt --db {base}"
    return Step("adopt", command, f"After a refresh or a merge, run `{command}`.")


def verify(db: DbName, command: str) -> Step:
    text = f"On {db.machine}, run `{command}`, then `{apply(db).command}`."
    return Step("verify", f"{command}  # on {db.machine}", text)


def lift(refusal: Refusal, db: DbName, id: str, verify_command: str) -> Step:
    """What would lift a refusal. Whatever is not named here needs a new receipt."""
    see_status = f"See `migrate status --db {db.base}`."
    plan = f"migrate plan --db {db.base}  # says what {id} lacks"
    match refusal.kind:
        case RefusalKind.CLASH:
            return Step("edit", plan, MEND_CLASH)
        case kind if kind in _OF_THE_MIGRATION:
            return Step("edit", plan, see_status)
        case RefusalKind.NO_TEST:
            line = db.test_parameter
            step = verify(db, verify_command)
            text = f"Add `{line}` to the parameters in db_sync.cpp, and build. {step.text}"
            return Step("verify", f"{verify_command}  # once db_sync.cpp has {line}", text, True)
        case RefusalKind.UNKNOWN_PART:
            command = apply(db).command
            text = f"Add it to [solvers] in migrate.toml, then run `{command}`."
            return Step("edit", f"{command}  # once [solvers] in migrate.toml lists it", text)
        case RefusalKind.PREREQUISITE:
            return Step("prerequisite", None, see_status)
        case RefusalKind.UNVERIFIABLE:
            return Step("other-test", None, see_status)
        case RefusalKind.CONFLICT:
            return Step("retract", _RETRACT, f"Set the wrong run aside with `{_RETRACT}`.", True)
    return verify(db, verify_command)


def leave_out(db: DbName, receipt_path: str, verify_command: str) -> Step:
    """A gate on the entries that fail keeps them out, so that the others can be added."""
    command = draft(receipt_path)
    text = f"If that build is the right one, leave those entries out with `{command}`."
    return Step("verify", command, f"{text} {verify(db, verify_command).text}", True)


def narrow(db: DbName, id: str, verify_command: str, is_applied: bool) -> Step:
    """The build accepts entries that a rule takes, so one of the two is wrong."""
    command = f"migrate plan {id} --db {db.base} --entries"
    text = "If that build is the right one, the rule is too wide: "
    if is_applied:
        command = f"migrate revert {id} --db {db.base}"
        text += f"exempt those entries with a `restore` migration, or undo it with `{command}` and "
    else:
        text += f"see `{command}`, and narrow its `when` or "
    text += f'add `except_archs = ["{db.base}"]`. If not, build MIOpen with the gate.'
    remark = "the build accepts its entries: narrow or scope the rule, or use another build"
    return Step(
        "verify", f"{command}  # {remark}", f"{text} {verify(db, verify_command).text}", True
    )


def or_defer(step: Step | None, path: str) -> str:
    return f"{step.text if step else ''} Or put it off, with a [[defer]] at the end of {path}."


def mend_lapse(refusal: Refusal, db: DbName, id: str, verify_command: str | None) -> Step:
    """For evidence of an applied event that does not count. A deleted migration has no command."""
    revert = f"migrate revert {id} --db {db.base}"
    if not verify_command or refusal.kind in _OF_THE_MIGRATION:
        return Step("edit", revert, f"Undo it with `{revert}`.")
    if refusal.kind is RefusalKind.CONFLICT:
        return lift(refusal, db, id, verify_command)
    text = f"To confirm it again, run `{verify_command}` on {db.machine}."
    return verify(db, verify_command)._replace(text=f"{text} Or undo it with `{revert}`.")


def mend_failures(db: DbName, test: LastTest, receipt_path: str, broken: Sequence[str]) -> Step:
    """On other files they may be mended already, which only a new test can show.

    `broken` are the parts of the build that explain every failure, if any do.
    """
    if broken:
        text = f"{looks_broken(broken)} Then test again on {db.machine}, with `{DRAFT_AND_VERIFY}`."
        remark = f"on {db.machine}, with a build that has {' and '.join(broken)}"
        return Step("verify", f"{DRAFT_AND_VERIFY}  # {remark}", text)
    opening = "Apply what is pending. For the rest,"
    if test.current:
        return Step("draft", draft(receipt_path), f"{opening} run `{draft(receipt_path)}`.")
    text = f"{opening} test again on {db.machine}, with `{DRAFT_AND_VERIFY}`."
    return verify(db, DRAFT_AND_VERIFY)._replace(text=text)


def looks_broken(parts: Sequence[str]) -> str:
    names = " and ".join(parts)
    return (
        f"The build's {names} looks broken: it fails nearly all of those entries. Mend the build."
    )


def most_useful(dbs: Sequence[DbStatus]) -> str:
    """What can be done here comes before what needs a GPU, and that before mere book-keeping."""
    if drifted := [db.db for db in dbs if db.drift]:
        return on_dbs("adopt", drifted)
    if ready := [db.db for db in dbs if _commands(db.waiting, "apply")]:
        return on_dbs("apply", ready)
    by_work = sorted(dbs, key=lambda db: -sum(migration.entries for migration in db.waiting))
    waiting = [migration for db in by_work for migration in db.waiting]
    everything = [migration for db in dbs for migration in db.migrations]
    commands = _commands(waiting, "retract") + _commands(waiting, "verify")
    commands += _commands(everything, "verify") + _commands(everything, "edit")
    if unrecorded := [db.db for db in dbs if _commands(db.migrations, "apply")]:
        commands.append(f"{on_dbs('apply', unrecorded)}  # records what is clean")
    commands += [db.test_command for db in dbs if db.test_command]
    commands.append("migrate check" if everything else 'migrate new "TITLE"')
    return commands[0]


def on_dbs(verb: str, dbs: list[str]) -> str:
    if len(dbs) > _MOST_DBS_NAMED:
        return f"migrate {verb} --all"
    return f"migrate {verb} " + " ".join(f"--db {db}" for db in dbs)


def _commands(migrations: Sequence[MigrationStatus], need: str) -> list[str]:
    return [each.command for each in migrations if each.needs == need and each.command]


def draft(receipt_path: str) -> str:
    return f'migrate new "TITLE" --from-log {shlex.quote(receipt_path)}'
