"""The entries that a receipt claims, stored apart from it so that it stays short enough to read."""

import json
from collections.abc import Callable, Iterable
from itertools import groupby
from operator import attrgetter
from sys import intern
from typing import cast, get_args

from attrs import evolve

from migrator.changes.changeset import Action, EntryChange
from migrator.evidence.receipt import Claim, Receipt
from migrator.support import serial

ENTRIES_FILE = "entries.jsonl"
_ACTIONS = frozenset(get_args(Action))


def split_off(receipt: Receipt) -> tuple[Receipt, bytes]:
    """Claims with the same entries share a list. A row is a line's changes, or its text."""
    numbers: dict[tuple[tuple[EntryChange, ...], tuple[tuple[str, str, str], ...]], int] = {}

    def by_number(claim: Claim) -> Claim:
        if not claim.entries:
            return claim
        number = numbers.setdefault((claim.entries, claim.seen), len(numbers) + 1)
        return evolve(claim, entries=(), seen=(), count=len(claim.entries), list_=number)

    summary = receipt.with_claims(by_number)
    rows: list[list[object]] = []
    for (entries, seen), number in numbers.items():
        for (file, key), changes in groupby(entries, attrgetter("file", "key")):
            cells = [(c.action, c.solver, c.config, c.workspace) for c in changes]
            rows.append([number, file, key, cells])
        rows += ([number, *line] for line in seen)
    return summary, "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows).encode()


def rejoined(summary: Receipt, rows: Iterable[bytes], file_name: Callable[[str], str]) -> Receipt:
    """`file_name` gives what a file is called today. Raises ValueError for rows that do not fit."""
    lists: dict[int, list[EntryChange]] = {}
    seen: dict[int, list[tuple[str, str, str]]] = {}
    try:
        for piece in rows:
            for number, file, key, cells in serial.loads(b"[%b]" % b",".join(piece.splitlines())):
                entries = lists.setdefault(number, [])
                line = intern(file_name(file)), intern(key)
                if isinstance(cells, str):
                    seen.setdefault(number, []).append((*line, cells))
                    continue
                for action, *rest in cells:
                    entries.append(EntryChange(_action(action), *line, *map(intern, rest)))
    except TypeError as error:
        raise ValueError("a row is no list of changes") from error

    def with_entries(claim: Claim) -> Claim:
        if not claim.list_:
            return claim
        entries = lists.get(claim.list_, ())
        if len(entries) != claim.count:
            raise ValueError(f"the entries of {claim.id} are not all there")
        return evolve(claim, entries=tuple(entries), seen=tuple(seen.get(claim.list_, ())))

    return summary.with_claims(with_entries)


def _action(text: str) -> Action:
    if text not in _ACTIONS:
        raise ValueError(f"unknown action {text!r}")
    return cast(Action, intern(text))
