"""Commands that only read. Each imports its report when it runs, so that `status` starts soon."""

import os
from pathlib import Path
from typing import Any

import click

import migrator
from migrator.cli.options import Invocation, entries_option, json_option, on_dbs


@click.command()
@on_dbs
@json_option
def status(run: Invocation) -> None:
    """Show where each migration stands on each DB."""
    from migrator.report.status import status_lines

    result = migrator.status(run.workspace(), run.selection)
    run.report(result, status_lines(result), result.warnings)


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@on_dbs
@click.option("--out", metavar="DIR", help="Write the resulting files there, unpacked.")
@entries_option
@json_option
def plan(run: Invocation, ids: tuple[str, ...], out: str | None, all_entries: bool) -> None:
    """Show what the pending migrations would do. Needs no GPU."""
    from migrator.report.diff_text import plan_lines

    result = migrator.plan(run.workspace(), run.selection, ids, out=out)
    run.report(result, plan_lines(result, all_entries), result.warnings)


@click.command()
@on_dbs
@click.option(
    "--base",
    default="HEAD",
    metavar="REV",
    show_default=True,
    help="The git revision to compare with.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "markdown", "json"]),
    default="text",
    show_default=True,
)
@entries_option
def diff(run: Invocation, base: str, form: str, all_entries: bool) -> None:
    """Show what changed in the DBs, and which migration did it."""
    from migrator.report.diff_markdown import diff_markdown
    from migrator.report.diff_text import diff_lines

    result = migrator.diff(run.workspace(), run.selection, base=base)
    if form == "markdown":
        run.console.warn(result.warnings)
        run.console.write(diff_markdown(result))
    else:
        run.wants_json = form == "json"
        run.report(result, diff_lines(result, all_entries), result.warnings)


@click.command()
@on_dbs
@click.option("--base", metavar="REV", help="Fail only for what is new since this git revision.")
@click.option("--strict", is_flag=True, help="Fail for pending work and weakenings too.")
@click.option(
    "--user-db",
    "user_dbs",
    multiple=True,
    metavar="PATH",
    help="Check this user DB, or folder of them, instead.",
)
@click.option("--staged", is_flag=True, help="Check what a commit would hold, as a git hook does.")
@json_option
def check(run: Invocation, base: str | None, staged: bool, **options: Any) -> int:
    """The CI gate: fail for drift, regressions or bad evidence."""
    from migrator.report.check import annotations, check_lines

    workspace = run.workspace()
    if staged:
        # pre-commit names the base of a push, or of `run --from-ref`.
        base = base or os.environ.get("PRE_COMMIT_FROM_REF")
    result = migrator.check(workspace, run.selection, base=base, staged=staged, **options)
    run.report(result, check_lines(result), result.warnings, passed=result.passed)
    if os.environ.get("GITHUB_ACTIONS") == "true":
        checkout = Path(os.environ.get("GITHUB_WORKSPACE", workspace.root))
        for row in annotations(result, workspace.root, checkout):
            run.console.write(f"{row}\n", err=run.wants_json)
    return 0 if result.passed else 1


@click.command()
@on_dbs
@json_option
def history(run: Invocation) -> None:
    """List each DB's events and receipts."""
    from migrator.report.evidence import history_lines

    result = migrator.history(run.workspace(), run.selection)
    run.report(result, history_lines(result))


@click.command()
@click.argument("key", nargs=-1, required=True)
@on_dbs
@json_option
def why(run: Invocation, key: tuple[str, ...]) -> None:
    """Explain a find key, a perf key or a pasted failure line."""
    from migrator.report.lookups import why_lines

    result = migrator.why(run.workspace(), " ".join(key), run.selection)
    run.report(result, why_lines(result))


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@on_dbs
@json_option
def retune(run: Invocation, ids: tuple[str, ...]) -> None:
    """Print a script that tunes the shapes which lost their winner."""
    from migrator.report.retune import retune_lines

    result = migrator.retune(run.workspace(), run.selection, ids)
    run.report(result, retune_lines(result))


@click.command()
@on_dbs
@json_option
def fleet(run: Invocation) -> None:
    """List the machines needed, by the work that each would clear."""
    from migrator.report.json_output import to_job_matrix
    from migrator.report.lookups import fleet_lines

    result = migrator.fleet(run.workspace(), run.selection)
    if run.wants_json:
        run.console.write(to_job_matrix(result.jobs))
    else:
        run.console.show(fleet_lines(result))


COMMANDS = [status, plan, diff, check, history, why, retune, fleet]
