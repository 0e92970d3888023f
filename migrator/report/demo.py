"""The demo, as a terminal transcript."""

from collections.abc import Iterator

from migrator.commands.apply import Application
from migrator.commands.new import NewMigration
from migrator.commands.status import Status
from migrator.commands.verify import Verification
from migrator.report.diff_text import diff_lines
from migrator.report.evidence import verify_lines
from migrator.report.setup import new_lines
from migrator.report.status import status_lines
from migrator.report.terminal import Line, Painted
from migrator.report.writes import apply_lines
from migrator.sample.demo import Demo


def demo_lines(demo: Demo) -> Iterator[Line]:
    yield "# Everything below is synthetic data and a simulated MIOpen build."
    if demo.folder:
        yield f"# The workspace stays in {demo.folder}."
    for scene in demo.scenes:
        yield ""
        yield [Painted(f"# {scene.narration}", "blue")]
        yield f"$ {scene.command}"
        match scene.result:
            case NewMigration():
                yield from new_lines(scene.result)
            case Status():
                yield from status_lines(scene.result)
            case Application():
                yield from apply_lines(scene.result)
            case Verification():
                yield from verify_lines(scene.result)
            case _:
                yield from diff_lines(scene.result)
