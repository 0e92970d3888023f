"""Commands that only read. Each imports its report when it runs, so that `status` starts soon."""

import os
import re
from itertools import takewhile
from pathlib import Path
from typing import Any

import click

import migrator
from migrator.cli.options import Invocation, dbs_option, entries_option, json_option, on_dbs

_EXAMPLES = 3


@click.command()
@on_dbs
@dbs_option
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
    help="Default: text.",
)
@entries_option
@json_option
def diff(run: Invocation, base: str, form: str | None, all_entries: bool) -> None:
    """Show what changed in the DBs, and which migration did it."""
    from migrator.report.diff_markdown import diff_markdown
    from migrator.report.diff_text import diff_lines

    if run.wants_json and form not in (None, "json"):
        raise click.UsageError(f"--json contradicts --format {form}. Give one of them.")
    run.wants_json |= form == "json"
    shows_thresholds = run.wants_json or form == "markdown"
    workspace = run.workspace()
    result = migrator.diff(workspace, run.selection, base=base, near_thresholds=shows_thresholds)
    if form == "markdown":
        run.console.warn(result.warnings)
        run.console.write(diff_markdown(result, all_entries))
    else:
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
    if staged and not options["user_dbs"]:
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
@click.option(
    "--solver", "solvers", multiple=True, metavar="NAME", help="Only this solver. Repeatable."
)
@click.option("--when", metavar="EXPR", help="Only the entries for which this holds.")
@click.option(
    "--by", multiple=True, metavar="EXPR", help="Count by this, not by solver. Repeatable."
)
@click.option("--log", metavar="FILE", help="Set this log's failing entries beside passing ones.")
@on_dbs
@dbs_option
@entries_option
@json_option
def query(run: Invocation, all_entries: bool, **options: Any) -> None:
    """Count and list the entries that match."""
    from migrator.report.query import query_lines

    limit = None if run.wants_json else _EXAMPLES
    if options["by"]:
        limit = 0
    if all_entries:
        limit = None
    result = migrator.query(run.workspace(), run.selection, limit=limit, **options)
    run.report(result, query_lines(result, all_entries), result.warnings)


class _TakingADriverCommand(click.Command):
    """Keeps an unquoted MIOpenDriver command in one piece, since its `-j` is not ours."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ours = {flag for option in self.get_params(ctx) for flag in option.opts} - {"-j"}
        for start, word in enumerate(args):
            if re.fullmatch(r"conv(?:b?fp\d+|int8)?", word):
                words = list(takewhile(lambda arg: arg.partition("=")[0] not in ours, args[start:]))
                args = [*args[:start], " ".join(words), *args[start + len(words) :]]
                break
        return super().parse_args(ctx, args)


@click.command(cls=_TakingADriverCommand)
@click.argument("key", nargs=-1, required=True)
@on_dbs
@dbs_option
@json_option
def why(run: Invocation, key: tuple[str, ...]) -> None:
    """Explain a key, failure, warning or MIOpenDriver command."""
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


COMMANDS = [status, plan, diff, check, history, query, why, retune, fleet]
