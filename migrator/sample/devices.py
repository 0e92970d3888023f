"""The GPUs of the sample, and the memory that the simulator gives each."""

from migrator.dbfiles.gpus import gpu_of
from migrator.dbfiles.names import parse_db_name

_DBS = "gfx90a68 gfx942130 gfx942e4 gfx950100 gfx110060 gfx115128 gfx120020 gfx120140"

MEMORY_BYTES = {
    db.base: gpu.memory_bytes
    for db in filter(None, map(parse_db_name, _DBS.split()))
    if (gpu := gpu_of(db))
}
