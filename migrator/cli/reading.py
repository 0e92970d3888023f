"""Commands that only read. Each imports its report when it runs, so that `status` starts soon."""

import os
import re
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import Any, TextIO

import click

import migrator
from migrator.cli.options import (
    Command,
    Invocation,
    dbs_option,
    entries_option,
    ids_argument,
    json_option,
    on_dbs,
)

_EXAMPLES = 3


def _verbose_option(what: str) -> Callable[[Command], Command]:
    return click.option("-v", "--verbose", is_flag=True, help=f"Show {what}.")


@click.command()
@ids_argument
@on_dbs
@dbs_option
@_verbose_option("every migration and note, even if that fills more than a screen")
@json_option
def status(run: Invocation, ids: tuple[str, ...], verbose: bool) -> None:
    """Show where each migration stands on each DB."""
    from migrator.report.status import migration_lines, status_lines

    result = migrator.status(run.workspace(), run.selection, ids)
    lines = migration_lines(result) if ids else status_lines(result, verbose)
    run.report(result, lines, result.warnings)


@click.command()
@ids_argument
@on_dbs
@click.option("--out", metavar="DIR", help="Write the resulting files there, unpacked.")
@entries_option
@_verbose_option("each file's digests and solvers, and a histogram of the slowdowns")
@json_option
def plan(run: Invocation, ids: tuple[str, ...], out: str | None, **detail: bool) -> None:
    """Show what the pending migrations would do. Needs no GPU."""
    from migrator.report.diff_text import plan_lines

    result = migrator.plan(run.workspace(), run.selection, ids, out=out)
    run.report(result, plan_lines(result, **detail), result.warnings)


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
@_verbose_option("each file's digests and solvers, and a histogram of the slowdowns")
@json_option
def diff(run: Invocation, base: str, form: str | None, **detail: bool) -> None:
    """Show what changed in the DBs, and which migration did it."""
    from migrator.report.diff_text import diff_lines
    from migrator.report.pull_request import report

    if run.wants_json and form not in (None, "json"):
        raise click.UsageError(f"--json contradicts --format {form}. Give one of them.")
    run.wants_json |= form == "json"
    workspace = run.workspace()
    if form == "markdown":
        checked = migrator.check(workspace, run.selection, base=base, with_changes=True)
        run.console.write(report(checked, with_verdict=False, all_entries=any(detail.values())))
    else:
        result = migrator.diff(workspace, run.selection, base=base, near_thresholds=run.wants_json)
        run.report(result, diff_lines(result, **detail), result.warnings)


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
@click.option(
    "--report",
    "report_file",
    type=click.File("w", encoding="utf-8", lazy=True),
    metavar="FILE",
    help="Also write the PR's Markdown there, with the verdict on top.",
)
@_verbose_option("every finding, even if many are alike")
@json_option
def check(
    run: Invocation, base: str | None, report_file: TextIO | None, verbose: bool, **options: Any
) -> int:
    """The CI gate: fail for drift, regressions or bad evidence."""
    from migrator.report.check import annotations, check_lines
    from migrator.report.pull_request import report

    workspace = run.workspace()
    if options["staged"] and not options["user_dbs"]:
        # pre-commit names the base of a push, or of `run --from-ref`.
        base = base or os.environ.get("PRE_COMMIT_FROM_REF")
    options["with_changes"] = report_file is not None
    result = migrator.check(workspace, run.selection, base=base, **options)
    if report_file is not None:
        report_file.write(report(result))
    run.report(result, check_lines(result, verbose), result.warnings, passed=result.passed)
    if os.environ.get("GITHUB_ACTIONS") == "true":
        checkout = Path(os.environ.get("GITHUB_WORKSPACE", workspace.root))
        for row in annotations(result, workspace.root, checkout):
            run.console.write(f"{row}\n", err=run.wants_json)
    return 0 if result.passed else 1


@click.command()
@on_dbs
@_verbose_option("all of them, with their digests, toolchains and verdicts")
@json_option
def history(run: Invocation, verbose: bool) -> None:
    """List each DB's recent events and receipts."""
    from migrator.report.history import RECENT_RUNS, history_lines, recent_lines

    runs = None if verbose or run.wants_json else RECENT_RUNS
    result = migrator.history(run.workspace(), run.selection, runs=runs)
    run.report(result, history_lines(result) if verbose else recent_lines(result))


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
    from migrator.report.why import why_lines

    result = migrator.why(run.workspace(), " ".join(key), run.selection)
    run.report(result, why_lines(result))


@click.command()
@ids_argument
@on_dbs
@json_option
def retune(run: Invocation, ids: tuple[str, ...]) -> None:
    """Print a script that tunes the shapes which lost their winner."""
    from migrator.report.retune import retune_lines

    result = migrator.retune(run.workspace(), run.selection, ids)
    run.report(result, retune_lines(result))


@click.command()
@on_dbs
@click.option("--nightly", is_flag=True, help="List every DB that can be tested, waiting or not.")
@json_option
def fleet(run: Invocation, nightly: bool) -> None:
    """List the machines needed, by the work that each would clear."""
    from migrator.report.fleet import fleet_lines
    from migrator.report.json_output import to_job_matrix

    result = migrator.fleet(run.workspace(), run.selection, nightly=nightly)
    if run.wants_json:
        run.console.write(to_job_matrix(result.jobs))
    else:
        run.console.show(fleet_lines(result, nightly))


COMMANDS = [status, plan, diff, check, history, query, why, retune, fleet]
