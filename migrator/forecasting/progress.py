"""A bar in front of the progress of work on several DBs."""

from migrator.state.workspace import Progress

_WIDTH = 20


class Bar(Progress):
    """It fills as DBs are finished."""

    def __init__(self, shown_on: Progress, dbs: int) -> None:
        self._shown_on = shown_on
        self._dbs = dbs
        self.finished: list[str] = []

    def step(self, text: str) -> None:
        done = len(self.finished)
        bar = "#" * (_WIDTH * done // self._dbs)
        self._shown_on.step(f"[{bar:-<{_WIDTH}}] {done}/{self._dbs} {text}")

    def notice(self, text: str) -> None:
        self._shown_on.notice(text)
