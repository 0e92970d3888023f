"""One DB in memory: its find files, its perf file, and the many-to-one join between them."""

from collections.abc import Iterator
from pathlib import Path

from attrs import define, field

from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.names import DbName, is_find_file
from migrator.dbfiles.text import Text

Digests = dict[str, str]


@define(eq=False)
class Database:
    """A DB's files, by run-time name, with any edits that have been made to them."""

    name: DbName
    files: dict[str, EditedFile]
    perf_is_sqlite: bool = False
    finds: dict[str, EditedFile] = field(init=False)
    perf: EditedFile | None = field(init=False)

    def __attrs_post_init__(self) -> None:
        self.finds = {}
        for name, file in self.files.items():
            if is_find_file(name):
                self.finds[name] = file
        self.perf = self.files.get(self.name.perf_file)

    def fork(self) -> "Database":
        files = {name: edited.fork() for name, edited in self.files.items()}
        return Database(self.name, files, self.perf_is_sqlite)

    @property
    def hip_find(self) -> EditedFile:
        """The find file that StaticFDBSync reads. It is empty if the DB has none."""
        return self.files.get(self.name.hip_find_file) or EditedFile.of("")

    def find_texts(self) -> dict[str, Text]:
        return {name: find_db.text for name, find_db in self.finds.items()}

    def rewritten_keys(self) -> set[str]:
        """The find keys whose line has gained an entry or a value since it was read."""
        keys: set[str] = set()
        for find_db in self.finds.values():
            keys |= find_db.rewritten_keys()
        return keys

    def digests(self) -> Digests:
        return {name: edited.digest() for name, edited in sorted(self.files.items())}

    def write_unpacked(self, folder: Path) -> None:
        """New files, under the names that MIOpen reads at run time."""
        folder.mkdir(exist_ok=True)
        for name, edited in self.files.items():
            with (folder / name).open("xb") as stream:
                stream.writelines(edited.pieces())

    def config(self, key: str, solver: str) -> str:
        """The perf config that a find entry uses; empty if it has none."""
        perf_key = perf_key_of(key)
        if not self.perf or not perf_key:
            return ""
        entry = self.perf.entries(perf_key).get(solver)
        if not entry:
            return ""
        return entry.value.strip()

    def known_config(self, key: str, solver: str) -> str | None:
        """None with no perf-db, since the one that it will be shipped with may hold anything."""
        return self.config(key, solver) if self.perf else None

    def find_keys(self, perf_key: str) -> Iterator[tuple[str, str]]:
        """Each file and find key that maps to a perf key."""
        for file, edited in self.finds.items():
            for key in edited.find_keys(perf_key):
                yield file, key

    def uses(self, perf_key: str, solver: str) -> bool:
        for file, key in self.find_keys(perf_key):
            if solver in self.files[file].entries(key):
                return True
        return False
