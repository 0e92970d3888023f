"""Commands that set things up, and the two that git calls."""

from typing import Any

import click

import migrator
from migrator.cli.options import Invocation, folder_option, on_dbs
from migrator.errors import InputError


@click.command()
@click.option(
    "--dbs", default="dbs", metavar="DIR", show_default=True, help="The folder that holds the DBs."
)
@click.option(
    "--with-known-gates", is_flag=True, help="Copy in MIOpen's known gates and their relaxations."
)
@folder_option
@click.pass_obj
def init(run: Invocation, dbs: str, with_known_gates: bool) -> None:
    """Write migrate.toml and the migrations folder."""
    from migrator.report.setup import init_lines

    result = migrator.init(run.folder, dbs=dbs, with_known_gates=with_known_gates)
    run.console.show(init_lines(result))


def _only_one(_: click.Context, option: click.Parameter, values: tuple[str, ...]) -> str | None:
    """Left to itself, click keeps the last and says nothing."""
    if len(values) > 1:
        raise click.UsageError(f"{option.opts[0]} takes one value. Run `new` once for each.")
    return values[0] if values else None


@click.command()
@click.argument("title")
@click.option(
    "--from-log",
    metavar="FILE",
    multiple=True,
    callback=_only_one,
    help="Draft it from a failing DBSync log: console, JSON, XML, zip or a receipt.",
)
@click.option("--list", "lists_only", is_flag=True, help="List the failures; look for no rule.")
@click.option("--sweeping", is_flag=True, help="Allow a draft that takes much of a solver.")
@click.option(
    "--from-user-db",
    multiple=True,
    metavar="PATH",
    help="Draft an import of the user DBs there. Repeatable.",
)
@click.option(
    "--from-rev",
    metavar="REV",
    multiple=True,
    callback=_only_one,
    help="Draft an import of what has gone since REV.",
)
@click.option("--solver", "solvers", multiple=True, metavar="NAME", help="Import only this solver.")
@click.option("--when", metavar="EXPR", help="Import only the entries for which this holds.")
@on_dbs
def new(run: Invocation, title: str, **options: Any) -> None:
    """Start a migration."""
    from migrator.report.setup import new_lines

    result = migrator.new(run.workspace(), title, run.selection, **options)
    run.console.show(new_lines(result))


@click.command()
@click.argument("folder", required=False, metavar="[DIR]")
@click.pass_obj
def demo(run: Invocation, folder: str | None) -> None:
    """Go from a changed gate to a green PR, on synthetic DBs."""
    from migrator.report.demo import demo_lines

    run.console.show(demo_lines(migrator.demo(folder, progress=run.console)))


@click.command("git-setup")
@folder_option
@click.pass_obj
def git_setup(run: Invocation) -> None:
    """Make git diff and git merge work on entries."""
    from migrator.report.setup import git_setup_lines

    run.console.show(git_setup_lines(migrator.git_setup(run.workspace())))


@click.command("git-textconv", hidden=True)
@click.argument("file")
@click.pass_obj
def git_textconv(run: Invocation, file: str) -> None:
    from migrator.commands.git_drivers import entry_rows

    try:
        run.console.show(entry_rows(file))
    except InputError as error:
        # One bad blob must not end `git log -p`.
        run.console.show([f"(not a readable DB: {error.problem})"])


@click.command("git-merge", hidden=True)
@click.argument("base")
@click.argument("ours")
@click.argument("theirs")
@click.argument("name")
@click.pass_obj
def git_merge(run: Invocation, base: str, ours: str, theirs: str, name: str) -> int:
    from migrator.commands.git_drivers import merge_files
    from migrator.report.setup import conflict_lines

    if conflicts := merge_files(base, ours, theirs, name):
        run.console.complain(conflict_lines(name, conflicts))
    return 1 if conflicts else 0


COMMANDS = [init, new, demo, git_setup, git_textconv, git_merge]
