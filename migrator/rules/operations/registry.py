"""Every operation, by its `kind`."""

from migrator.rules.operations.base import Operation
from migrator.rules.operations.dedupe import Dedupe
from migrator.rules.operations.drop import Drop
from migrator.rules.operations.drop_config import DropConfig
from migrator.rules.operations.import_entries import Import
from migrator.rules.operations.rename import Rename
from migrator.rules.operations.restore import Restore
from migrator.rules.operations.set_workspace import SetWorkspace

OPERATIONS: dict[str, type[Operation]] = {
    Drop.kind: Drop,
    DropConfig.kind: DropConfig,
    Dedupe.kind: Dedupe,
    Rename.kind: Rename,
    SetWorkspace.kind: SetWorkspace,
    Restore.kind: Restore,
    Import.kind: Import,
}
