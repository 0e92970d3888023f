"""The options that commands share, gathered into one argument."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import click

from migrator.cli.console import Console
from migrator.report.terminal import Line
from migrator.state.workspace import Selection, Workspace, open_workspace

Command = Callable[..., int | None]


class Invocation:
    """One run of the command: its console, and the options that commands share."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self.folder = "."
        self.db_folder: str | None = None
        self.jobs: int | None = None
        self.selection = Selection()
        self.wants_json = False

    def workspace(self) -> Workspace:
        return open_workspace(
            self.folder, dbs=self.db_folder, jobs=self.jobs, progress=self.console
        )

    def report(
        self,
        result: object,
        lines: Iterable[Line],
        warnings: Iterable[str] = (),
        **json_fields: object,
    ) -> None:
        self.console.warn(warnings)
        if self.wants_json:
            from migrator.report.json_output import to_json

            self.console.write(to_json(result, **json_fields))
        else:
            self.console.show(lines)


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value:
        setattr(context.obj, str(option.name), value)


def _remembered(*names: str, **settings: Any) -> Callable[[Command], Command]:
    return click.option(*names, expose_value=False, callback=_remember, **settings)


folder_option = _remembered(
    "-C", "folder", metavar="DIR", help="Look for migrate.toml in DIR and above it."
)
jobs_option = _remembered(
    "-j",
    "--jobs",
    "jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="DBs in memory at once. Default: the cores, at most 4.",
)
dbs_option = _remembered(
    "--dbs", "db_folder", metavar="DIR", help="Look at the DBs in DIR. Needs no workspace."
)
json_option = _remembered("--json", "wants_json", is_flag=True, help="Print JSON.")
ids_argument = click.argument("ids", nargs=-1, metavar="[ID]...")
entries_option = click.option(
    "--entries", "all_entries", is_flag=True, help="List every entry, not just examples."
)


def on_dbs(command: Command) -> Command:
    """For a command that takes an Invocation with a selection of DBs."""

    @click.option(
        "--arch", "archs", multiple=True, metavar="ARCH", help="Every DB of this arch. Repeatable."
    )
    @click.option(
        "--db", "dbs", multiple=True, metavar="NAME", help="One DB, such as gfx942130. Repeatable."
    )
    @click.option("--all", "every", is_flag=True, help="Every DB.")
    @folder_option
    @jobs_option
    @click.pass_obj
    @wraps(command)
    def selecting(
        run: Invocation, /, archs: tuple[str, ...], dbs: tuple[str, ...], every: bool, **rest: Any
    ) -> int | None:
        run.selection = Selection(archs, dbs, every)
        return command(run, **rest)

    return selecting
