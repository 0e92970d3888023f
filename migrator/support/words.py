"""Phrases shared by messages."""

from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    """`1 entry`, `1,801 entries`."""
    if number == 1:
        return f"1 {noun}"
    if noun.endswith("try"):
        return f"{number:,} {noun[:-1]}ies"
    return f"{number:,} {noun}s"


def listed(items: Iterable[str], most: int = 5) -> str:
    everything = list(items)
    text = ", ".join(everything[:most])
    if len(everything) > most:
        text += f" and {len(everything) - most:,} more"
    return text


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches

    by_folded = {choice.casefold(): choice for choice in sorted(choices)}
    matches = get_close_matches(word.casefold()[:200], by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def suggestion(word: str, choices: Iterable[str], most: int = 40) -> str:
    """The next step after a misspelt name: the nearest one, or else the list."""
    everything = sorted(choices)
    if not everything:
        return "There are none to choose from."
    if match := nearest(word, everything):
        return f"Did you mean {match!r}?"
    return f"Use one of: {listed(everything, most)}."
