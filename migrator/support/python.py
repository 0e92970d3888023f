"""Starting one of this package's modules in a process of its own."""

import sys
from pathlib import Path


def module_command(module: str) -> list[str]:
    """As `python -P -m`, which 3.10 lacks: nothing in the current folder is imported."""
    code = (
        "import sys; sys.path[:] = filter(None, sys.path); "
        f'import runpy; runpy.run_module("{module}", run_name="__main__")'
    )
    return [Path(sys.executable).as_posix(), "-c", code]
