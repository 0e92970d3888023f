"""Commands that run MIOpen, or write a DB or its state."""

from typing import Any

import click

import migrator
from migrator.cli.options import Invocation, ids_argument, json_option, on_dbs

_REFUSED = 3

_gtest_option = click.option(
    "--gtest", metavar="PATH", help="MIOpen's miopen_gtest or test_db_sync."
)
_sweeping_option = click.option(
    "--sweeping", is_flag=True, help="Let that draft take much of a solver."
)
_timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, 10**6, min_open=True),
    metavar="SECONDS",
    help="For each run. Default: an hour.",
)


@click.command()
@on_dbs
@_gtest_option
@click.option("--draft", metavar="TITLE", help="Draft one migration for what fails in all the DBs.")
@_sweeping_option
@click.option("--strict", is_flag=True, help="Fail unless every entry of every DB was judged.")
@click.option("--simulate", is_flag=True, help="Use the simulator in place of a build.")
@_timeout_option
@json_option
def forecast(run: Invocation, **options: Any) -> int:
    """Say what a build does to every DB, with no GPU. It is never evidence."""
    from migrator.report.forecast import forecast_lines

    result = migrator.forecast(run.workspace(), run.selection, **options)
    run.report(result, forecast_lines(result), passed=result.passed)
    return 0 if result.passed else 1


@click.command()
@on_dbs
@_gtest_option
@click.option("--driver", metavar="PATH", help='MIOpenDriver, for evidence = "numerics".')
@click.option(
    "--kdb",
    metavar="PATH",
    help="The kernel db to stage. Default: the build's own, or else an empty one.",
)
@click.option("--strict", is_flag=True, help="Fail unless StaticFDBSync then passes.")
@click.option(
    "--launcher",
    metavar="CMD",
    help="Run the probe and the test through this prefix, such as srun.",
)
@click.option("--draft", metavar="TITLE", help="Draft a migration for what fails, and test it too.")
@_sweeping_option
@click.option("--full", is_flag=True, help="Test the result on every line, not only those changed.")
@click.option("--emulator", is_flag=True, help="The GPU is emulated.")
@click.option(
    "--simulate", is_flag=True, help="Use the simulator. The receipt is never hardware evidence."
)
@click.option("--sign", metavar="KEY", help="Sign the receipt with this SSH key.")
@_timeout_option
@click.option(
    "--scratch", metavar="DIR", help="Stage the DBs here, where the launcher's side can see them."
)
@json_option
def verify(run: Invocation, **options: Any) -> int:
    """Test this GPU's DB and its pending migrations, and leave a receipt."""
    from migrator.report.evidence import verify_lines

    result = migrator.verify(run.workspace(), run.selection, **options)
    run.report(result, verify_lines(result), confirmed=result.confirmed, passed=result.passed)
    return 0 if result.passed else 1


@click.command()
@ids_argument
@on_dbs
@json_option
def apply(run: Invocation, ids: tuple[str, ...]) -> int:
    """Apply what is confirmed, and refuse the rest."""
    from migrator.report.writes import apply_lines

    result = migrator.apply(run.workspace(), run.selection, ids)
    run.report(result, apply_lines(result), result.warnings, refused=result.refused)
    return _REFUSED if result.refused else 0


@click.command()
@click.argument("id")
@on_dbs
@click.option("--keep-retuned", is_flag=True, help="Leave the lines that were tuned again since.")
@click.option(
    "--erase-since",
    metavar="REV",
    help="Leave no record of it. Only for what was applied since REV, and is not merged.",
)
def revert(run: Invocation, id: str, **options: Any) -> None:
    """Undo one applied migration."""
    from migrator.report.writes import revert_lines

    result = migrator.revert(run.workspace(), run.selection, id, **options)
    run.console.show(revert_lines(result))


@click.command()
@on_dbs
@click.option("--reason", help="Why lines or files have gone with no migration.")
def adopt(run: Invocation, reason: str | None) -> None:
    """Record that the files were replaced, by a refresh or a merge."""
    from migrator.report.writes import adopt_lines

    run.console.show(adopt_lines(migrator.adopt(run.workspace(), run.selection, reason=reason)))


@click.command()
@click.argument("receipt")
@click.option("--reason", required=True, help="What was wrong with the run.")
@on_dbs
def retract(run: Invocation, receipt: str, reason: str) -> None:
    """Set a receipt aside, on the record."""
    from migrator.report.writes import retract_lines

    result = migrator.retract(run.workspace(), receipt, reason, run.selection)
    run.console.show(retract_lines(result))


COMMANDS = [forecast, verify, apply, revert, adopt, retract]
