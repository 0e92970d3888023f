"""`init`: start a workspace."""

from pathlib import Path

import tomli_w
from attrs import frozen

from migrator.dbfiles.gpus import gpu_of
from migrator.dbfiles.names import DbName, discover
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
"""
_MEMORY = """
# For rules that use memory_bytes. Each has to be that of the machine which verifies the DB.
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
    names = [files.name for files in discover(db_folder)]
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
    tables = [_memory_table(name, with_known_gates) for name in names]
    memory = _MEMORY + "\n".join(tables) if tables else ""
    disk.replace_file(config, (settings + _GUIDE + memory).encode())
    bases = tuple(name.base for name in names)
    return Initialised(str(config), bases, tuple(source.stem for source in sources))


def _memory_table(db: DbName, is_needed: bool) -> str:
    gpu = gpu_of(db)
    if not gpu.memory_bytes:
        return f"# [db.{db.base}]\n# memory_bytes =\n"
    mark = "" if is_needed else "# "
    return f"{mark}[db.{db.base}]\n{mark}memory_bytes = {gpu.memory_bytes:_}  # {gpu.product}\n"
