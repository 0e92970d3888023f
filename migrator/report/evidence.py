"""`verify` for a terminal."""

from collections.abc import Iterator

from migrator.commands.verify import Verification
from migrator.engine.next_step import PIN_OR_RETRACT, looks_broken
from migrator.engine.verify import Confirmation, IssuedReceipt, VerifiedDb
from migrator.report.terminal import (
    EXAMPLES,
    Line,
    Painted,
    failure_counts,
    first_few,
    matches_elsewhere,
    short,
    table,
    wrapped,
)
from migrator.state.policy import DIGEST_PARTS, RETIREMENT, TOOLCHAIN_PARTS
from migrator.support.words import counted


def verify_lines(verification: Verification) -> Iterator[Line]:
    for db in verification.dbs:
        yield from _verified_db(db)
    if verification.confirmed and not verification.passed:
        yield [Painted("Failed", "red"), ": with --strict, StaticFDBSync has to pass."]


def _verified_db(db: VerifiedDb) -> Iterator[Line]:
    if not db.migrations and not db.receipts:
        yield f"{db.db}: no test was run. StaticFDBSync needs --gtest and a HIP find-db."
        return
    classes = " and ".join(dict.fromkeys(receipt.class_ for receipt in db.receipts))
    yield f"{db.db}, on {db.device}" + (f" ({classes}):" if classes else ":")
    if db.drafted:
        yield f"  Drafted {db.drafted}. Give it a reason before you commit it."
    if db.drafted_matches:
        yield from wrapped(matches_elsewhere(db.drafted_matches), "  ")
    if db.not_drafted:
        yield [Painted("  not drafted", "red"), f": {db.not_drafted}"]
    for migration in db.migrations:
        yield _confirmation(migration)
        if migration.next_step:
            yield from wrapped(migration.next_step, "    ")
    if not db.migrations:
        yield "  nothing is pending"
    error_is_shown = any(not m.confirmed and not m.unverifiable for m in db.migrations)
    for receipt in db.receipts:
        if receipt.error and not error_is_shown:
            yield [Painted("  not tested", "red"), f": {receipt.error}"]
        yield from _test(receipt)
        yield from _receipt(receipt)
    for disagreement in db.disagreements:
        yield from wrapped(f"warning: {disagreement}. {PIN_OR_RETRACT}", "  ")
    is_accepted = not any(receipt.policy_fault for receipt in db.receipts)
    if is_accepted and any(m.confirmed and not m.applied for m in db.migrations):
        yield f"  Next: migrate apply --db {db.db}"


def _confirmation(result: Confirmation) -> Line:
    if result.unverifiable:
        return [Painted("  unverifiable ", "yellow"), f" {result.id}: {result.reason}"]
    if not result.confirmed:
        return [Painted("  not confirmed", "red"), f" {result.id}: {result.reason}"]
    text = f" {result.id}: {counted(result.entries, 'entry')}"
    if result.perf_entries and not result.entries:
        text = f" {result.id}: {counted(result.perf_entries, 'perf entry')}"
    if result.method == RETIREMENT:
        text += ", retired by choice"
    if result.spared:
        text += f", and {result.spared:,} that it spares"
    if result.applied:
        text += ", applied earlier"
    if result.reason:
        text += f" ({result.reason})"
    return [Painted("  confirmed    ", "green"), text]


def _test(receipt: IssuedReceipt) -> Iterator[Line]:
    if not receipt.failing:
        return
    colour = "yellow" if receipt.leftovers else "green"
    scope = ""
    if receipt.retested_lines:
        scope = f" ({counted(receipt.retested_lines, 'line')} tested again)"
    if additions := len(receipt.failing_additions):
        colour = "red"
        scope += f" in the DB, and {additions:,} among the entries to add"
    yield ["  StaticFDBSync: ", Painted(failure_counts(receipt.failing), colour), scope]
    if not receipt.leftovers:
        return
    yield from first_few(receipt.leftovers, EXAMPLES, "    ")
    yield "    These do not block `apply`, but `check --strict` fails while they are in the DB."
    if receipt.broken_parts:
        yield from wrapped(looks_broken(receipt.broken_parts), "    ")
    if receipt.draft_command:
        which = "the others" if receipt.broken_parts else "them"
        yield f"    To draft for {which}: {receipt.draft_command}"


def _receipt(receipt: IssuedReceipt) -> Iterator[Line]:
    yield f"  Receipt: {receipt.path}"
    rows = []
    for part in TOOLCHAIN_PARTS:
        if value := receipt.toolchain.get(part):
            rows.append((part, short(value) if part in DIGEST_PARTS else value))
    if unknown := [part for part in TOOLCHAIN_PARTS if part not in receipt.toolchain]:
        rows.append(("unknown", ", ".join(unknown)))
    if receipt.kernel_db:
        rows.append(("kernel db", receipt.kernel_db))
    yield from table(rows, "<<", "    ")
    if receipt.policy_fault:
        yield [Painted("  apply will refuse it", "yellow"), f": {receipt.policy_fault}"]
