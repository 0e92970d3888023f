"""Every operation, by its `kind`."""

from migrator.rules.operations.base import Operation
from migrator.rules.operations.drop import Drop
from migrator.rules.operations.rename import Rename
from migrator.rules.operations.restore import Restore
from migrator.rules.operations.set_workspace import SetWorkspace

OPERATIONS: dict[str, type[Operation]] = {
    Drop.kind: Drop,
    Rename.kind: Rename,
    SetWorkspace.kind: SetWorkspace,
    Restore.kind: Restore,
}
