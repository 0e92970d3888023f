"""The demo, as a terminal transcript."""

from collections.abc import Iterator

from migrator.commands.apply import Application
from migrator.commands.forecast import Forecast
from migrator.commands.verify import Verification
from migrator.report.check import check_lines
from migrator.report.evidence import verify_lines
from migrator.report.forecast import forecast_lines
from migrator.report.terminal import Line, Painted
from migrator.report.writes import apply_lines
from migrator.sample.demo import Demo


def demo_lines(demo: Demo) -> Iterator[Line]:
    yield "# The DBs are synthetic. A simulator plays MIOpen, where you would give --gtest PATH."
    for scene in demo.scenes:
        if scene.narration:
            yield ""
            yield [Painted(f"# {scene.narration}", "blue")]
        yield f"$ {scene.command}"
        match scene.result:
            case Forecast():
                yield from forecast_lines(scene.result)
            case Application():
                yield from apply_lines(scene.result)
            case Verification():
                yield from verify_lines(scene.result)
            case _:
                yield from check_lines(scene.result)
    if demo.folder:
        yield f"# The repository stays in {demo.folder}. There, try `migrate diff --base main`."
