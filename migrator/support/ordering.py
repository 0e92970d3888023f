"""A topological order that is always the same."""

import heapq
from collections.abc import Callable, Iterable, Mapping
from graphlib import TopologicalSorter


def topological(
    predecessors: Mapping[str, Iterable[str]], rank: Callable[[str], str] = str
) -> list[str]:
    """Of the names that are ready, the lowest in rank goes next. Raises `graphlib.CycleError`."""
    graph = TopologicalSorter(predecessors)
    graph.prepare()
    ready: list[tuple[str, str]] = []
    order = []
    while graph.is_active():
        for name in graph.get_ready():
            heapq.heappush(ready, (rank(name), name))
        order.append(heapq.heappop(ready)[1])
        graph.done(order[-1])
    return order
