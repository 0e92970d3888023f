"""`retune` as a shell script. Nothing from a DB reaches it outside a comment or a parsed key."""

import shlex
from collections.abc import Iterator

from migrator.commands.retune import RetuneDb, Retuning
from migrator.report.delta import ratio, succession

_PREAMBLE = """\
#!/bin/sh
# Tunes again the shapes that lost their winner, worst first. Run it where the GPU is.
command -v MIOpenDriver > /dev/null || { echo "Put MIOpenDriver on the PATH." >&2; exit 1; }
# Without these, MIOpen answers from the find-db and searches nothing.
export MIOPEN_FIND_ENFORCE=4 MIOPEN_FIND_MODE=normal
unset MIOPEN_TF32_OVERRIDE NVIDIA_TF32_OVERRIDE MIOPEN_DEBUG_FIND_ONLY_SOLVER"""


def retune_lines(retuning: Retuning) -> Iterator[str]:
    if not retuning.dbs:
        yield "# No shape has lost its winner."
        return
    yield from _PREAMBLE.splitlines()
    if len(retuning.dbs) == 1:
        yield ""
        yield from _section(retuning.dbs[0])
        return
    yield "# Give it the name of this machine's DB, and it leaves out the others."
    for db in retuning.dbs:
        yield ""
        yield f'if [ "${{1:-{db.db}}}" = {db.db} ]; then'
        yield from _section(db)
        yield "fi"


def _section(db: RetuneDb) -> Iterator[str]:
    folder = f"retuned-{db.db}"
    yield f"# {db.db}: run these on {db.machine}"
    yield f"mkdir -p {folder} || exit 1"
    yield f'export MIOPEN_USER_DB_PATH="$PWD/{folder}"'
    for shape in db.shapes:
        yield f"# {ratio(shape.lost.slowdown)} {shape.lost.key}: {succession(shape.lost)}"
        if shape.command:
            yield shlex.join(shape.command)
        else:
            yield "# MIOpenDriver cannot reproduce this key."
    yield f"""echo 'Next: migrate new "Re-tune {db.db}" --from-user-db {folder}'"""
