"""The files that tell git, and GitHub, how to treat the state folder."""

import os
from collections.abc import Iterable
from pathlib import Path

_ATTRIBUTES = ".gitattributes"
_GENERATED = b"*.gz linguist-generated\n"
# Receipts bind their logs byte for byte, so git must neither convert nor ignore them.
_AT_THE_TOP = {
    _ATTRIBUTES: b"* -text\n" + _GENERATED,
    ".gitignore": b"!*.diff\n!*.gz\n!*.json\n!*.sig\n",
}


def missing_git_files(state: Path, new_files: Iterable[Path]) -> dict[Path, bytes]:
    wanted = {state / name: data for name, data in _AT_THE_TOP.items()}
    attributes = state / _ATTRIBUTES
    if attributes.is_file() and _GENERATED.strip() not in attributes.read_bytes():
        # Format 1 wrote it without the mark, and state is only ever added to.
        for path in new_files:
            if path.suffix == ".gz":
                wanted[state / path.relative_to(state).parts[0] / _ATTRIBUTES] = _GENERATED
    return {path: data for path, data in wanted.items() if not os.path.lexists(path)}
