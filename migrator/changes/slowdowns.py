"""What a change costs at run time. MIOpen uses a line's fastest entry, its *winner*."""

from collections.abc import Iterable, Mapping, Sequence
from math import inf

from attrs import frozen

from migrator.changes.changeset import ChangeSet, EntryName, RecordChange
from migrator.support.refusal import Refusal, RefusalKind
from migrator.support.words import counted


@frozen
class LostWinner:
    """A line whose fastest entry is removed or slower, and its fastest entry now.

    `slowdown` is None without a successor or a usable time. `doomed_by` is the pending migration
    that would remove the successor too.
    """

    key: str
    solver: str
    time: float | None
    successor: str | None
    successor_time: float | None
    slowdown: float | None
    naive: bool
    doomed_by: str | None = None

    @property
    def severity(self) -> float:
        if self.successor is None:
            return inf
        return self.slowdown or 0


def lost_winners(
    lines: Iterable[RecordChange], doomed: Mapping[EntryName, str] = {}
) -> list[LostWinner]:
    """The lines whose fastest entry is removed, worst first."""
    return _worst_first(_succession(line, doomed) for line in lines if line.lost_winner())


def slower_lines(lines: Iterable[RecordChange]) -> list[LostWinner]:
    """The lines that keep their winner's solver, and whose best time rises. Worst first."""
    slower = []
    for line in lines:
        old, new = line.winners
        if not old or not new or old == new or line.lost_winner():
            continue
        if (time_ratio(old.time, new.time) or 0) > 1:
            slower.append(_succession(line, {}))
    return _worst_first(slower)


def all_losses(lines: Sequence[RecordChange]) -> list[LostWinner]:
    """The lines that lose their winner or get slower, worst first."""
    return _worst_first([*lost_winners(lines), *slower_lines(lines)])


def by_slowdown(losses: Iterable[LostWinner]) -> list[LostWinner]:
    """The worst first, and emptied lines last."""
    return sorted(losses, key=lambda loss: (-(loss.slowdown or 0), loss.key))


def slowdowns(losses: Iterable[LostWinner]) -> list[float]:
    """A refresh may put a faster entry in a lost winner's place, which is no slowdown."""
    return [loss.slowdown for loss in losses if loss.slowdown and loss.slowdown >= 1]


def too_slow(changes: ChangeSet, limit: float | None) -> Refusal | None:
    """By the recorded times. A line that is left empty is slower than any limit."""
    if limit is None or limit == inf:
        return None
    over = [loss for loss in all_losses(changes.find_lines) if loss.severity > limit]
    if not over:
        return None
    worst = over[0]
    fate = "is left empty"
    if worst.successor:
        fate = f"is {worst.severity:,.2f}x slower, from {worst.solver} to {worst.successor}"
    return Refusal(
        RefusalKind.TOO_SLOW,
        f"it slows {counted(len(over), 'line')} by more than max_slowdown = {limit:g}; "
        f"the worst, {worst.key}, {fate}. Narrow the rule, or raise the limit",
    )


def time_ratio(old: float | None, new: float | None) -> float | None:
    """Real DBs hold times of zero and less."""
    if old is None or new is None or min(old, new) <= 0:
        return None
    return new / old


def _succession(line: RecordChange, doomed: Mapping[EntryName, str]) -> LostWinner:
    old, new = line.winners
    assert old
    if new is None:
        return LostWinner(line.key, old.solver, old.time, None, None, None, naive=False)
    return LostWinner(
        key=line.key,
        solver=old.solver,
        time=old.time,
        successor=new.solver,
        successor_time=new.time,
        slowdown=time_ratio(old.time, new.time),
        naive=new.solver.startswith("ConvDirectNaive"),
        doomed_by=doomed.get(line.name(new.solver)),
    )


def _worst_first(losses: Iterable[LostWinner]) -> list[LostWinner]:
    return sorted(losses, key=lambda loss: (-loss.severity, loss.key))
