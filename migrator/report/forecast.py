"""What `forecast` says."""

from collections.abc import Iterator

from migrator.commands.forecast import Forecast
from migrator.forecasting.outlook import DbForecast
from migrator.report.delta import cost_text
from migrator.report.setup import rule_lines
from migrator.report.terminal import Line, Painted, table, wrapped
from migrator.support.words import counted, listed

_MOST_REFUSALS = 5


def forecast_lines(result: Forecast) -> Iterator[Line]:
    if result.drafted:
        yield f"Wrote {result.drafted}"
        for rule in result.rules:
            yield from rule_lines(rule)
        yield ""
    rows = [row for db in result.dbs if db.tested for row in _rows(db)]
    yield from table([("DB", "Entries", "Verdict", "Cost", "Cause"), *rows], "<><<<")
    for db in result.dbs:
        if not db.tested:
            yield from wrapped(f"{db.db} was not tested: {db.reason}")
    yield ""
    for refusal in result.not_drafted[:_MOST_REFUSALS]:
        yield from wrapped(f"Not drafted: {refusal.removeprefix('nothing was drafted: ')}")
    for step in _next_steps(result):
        yield from wrapped(step)
    yield _verdict(result)


def _rows(db: DbForecast) -> Iterator[tuple[str, ...]]:
    if not db.causes:
        yield db.db, "all", "pass", "", ""
    for position, cause in enumerate(db.causes):
        text = cause.cause
        if cause.kind == "unexplained" and cause.solvers:
            text += f": {listed(cause.solvers, 1)}"
        price = cost_text(cause.winners_lost, None, cause.worst_slowdown, cause.emptied_lines)
        yield "" if position else db.db, f"{cause.entries:,}", cause.kind, price, text


def _next_steps(result: Forecast) -> Iterator[str]:
    has_tried = result.drafted or result.not_drafted
    if any(db.unexplained for db in result.dbs) and not has_tried:
        yield 'Next: add `--draft "TITLE"`, and `--sweeping` if most of a solver is meant to go.'
    if any(db.unconfirmed for db in result.dbs):
        yield (
            "This build accepts what is unconfirmed, so `verify` will refuse those migrations. "
            "Narrow their `when` or `archs`, or build MIOpen with their gate."
        )
    if result.drafted:
        yield "Next: compare the draft with the C++ change, and write its reason."
    if machines := [db.machine for db in result.dbs if db.to_verify]:
        yield f"A forecast is no evidence. Verify on, or defer: {listed(machines, len(machines))}."


def _verdict(result: Forecast) -> Line:
    dbs = result.dbs
    tested = sum(db.tested for db in dbs)
    problems = []
    for kind, counts in (
        ("unexplained", [db.unexplained for db in dbs if db.unexplained]),
        ("unconfirmed", [db.unconfirmed for db in dbs if db.unconfirmed]),
    ):
        if counts:
            problems.append(
                f"{counted(sum(counts), 'entry')} {kind} on {counted(len(counts), 'DB')}"
            )
    text = f"{', '.join(problems) or 'nothing unexplained'}; {counted(tested, 'DB')} tested."
    left = []
    if untested := len(dbs) - tested:
        left.append(counted(untested, "DB"))
    if unknown := sum(db.unknown for db in dbs):
        left.append(counted(unknown, "entry"))
    if left:
        text += f" Not judged: {', and '.join(left)}."
    if not result.passed:
        return [Painted("Failed", "red"), f": {text}"]
    return [Painted("Incomplete", "yellow") if left else Painted("Passed", "green"), f": {text}"]
