"""`init`: start a workspace."""

from pathlib import Path

import tomli_w
from attrs import frozen

from migrator.dbfiles.names import discover
from migrator.errors import InputError
from migrator.rules.known import known_gates, known_relaxations
from migrator.state import disk
from migrator.state.workspace import CONFIG_FORMAT, CONFIG_NAME, relative_path
from migrator.support.reading import StrPath

_GUIDE = """
[evidence]
accept = ["hardware"]
# signers = "allowed_signers"
# toolchain = { rocm = "10.1.*" }

# A rule that uses memory_bytes needs it for each DB:
# [db.EXAMPLE]
# memory_bytes = 206_158_430_208
"""


@frozen
class Initialised:
    """The result of `init`: the file that it wrote, the DBs that it found, the gates it copied."""

    config: str
    dbs: tuple[str, ...]
    migrations: tuple[str, ...]


def init(
    root: StrPath = ".", *, dbs: StrPath = "dbs", with_known_gates: bool = False
) -> Initialised:
    """Write `migrate.toml` and the migrations folder in `root`, which `dbs` is relative to."""
    folder = Path(root).resolve()
    config = folder / CONFIG_NAME
    db_folder = folder / dbs
    migrations = folder / "migrations"
    if not db_folder.is_dir():
        raise InputError(
            "there is no such folder", "Give --dbs the folder that holds the DBs.", file=db_folder
        )
    names = [files.name.base for files in discover(db_folder)]
    sources = []
    if with_known_gates:
        # A current MIOpen build confirms only the net effect of the gates and their relaxations.
        sources = [*known_gates(), *known_relaxations()]
    for path in (config, *(migrations / source.name for source in sources)):
        if path.exists() or path.is_symlink():
            next_step = "Edit it, or move it away and run init again."
            raise InputError("it exists already", next_step, file=path)
    disk.make_folder(migrations)
    for source in sources:
        disk.create(migrations / source.name, source.read_bytes())
    if not any(migrations.iterdir()):
        disk.create(migrations / ".gitkeep", b"")  # Git keeps no empty folder.
    settings = tomli_w.dumps({"format": CONFIG_FORMAT, "dbs": relative_path(db_folder, folder)})
    guide = _GUIDE.replace("EXAMPLE", names[0] if names else "gfx942130")
    disk.replace_file(config, (settings + guide).encode())
    return Initialised(str(config), tuple(names), tuple(source.stem for source in sources))
