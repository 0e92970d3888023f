"""Unpacking a DB in the background. Find files come first, to be searched during the rest."""

from concurrent.futures import Future
from functools import partial

from migrator.dbfiles.database import Database
from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.names import DbFiles, is_find_file, is_sqlite
from migrator.dbfiles.storage.container import StoredFile, unpack
from migrator.dbfiles.text import Text
from migrator.support.parallel import cores, in_background


class Unpacking:
    """A DB that is being unpacked. Each method waits only for what it returns.

    `raw` holds the bytes on disk. `reuse_blocks_from` is another version of the DB, whose blocks
    need no second decoding.
    """

    def __init__(
        self,
        files: DbFiles,
        raw: dict[str, bytes],
        limit: int,
        reuse_blocks_from: "Unpacking | None",
    ) -> None:
        self.name = files.name
        self._files = files
        self._database: Database | None = None
        self._stored: dict[str, Future[StoredFile]] = {}

        def unpack_after(earlier: list[Future[StoredFile]], name: str) -> StoredFile:
            for future in earlier:
                future.result()
            known = {}
            if reuse_blocks_from and name in reuse_blocks_from._stored:
                known = reuse_blocks_from._stored[name].result().known_blocks()
            return unpack(raw[name], files.paths[name], limit, cores(), known)

        for name in sorted(raw, key=is_find_file, reverse=True):
            earlier = list(self._stored.values())
            self._stored[name] = in_background(partial(unpack_after, earlier, name))

    def find_texts(self) -> dict[str, Text]:
        return {name: self._text(name) for name in filter(is_find_file, self._stored)}

    def stored(self) -> dict[str, StoredFile]:
        return {name: future.result() for name, future in self._stored.items()}

    def database(self) -> Database:
        if self._database is None:
            files = {name: EditedFile(self._text(name)) for name in self._stored}
            has_sqlite = any(map(is_sqlite, self._files.paths.values()))
            self._database = Database(self.name, files, has_sqlite)
        return self._database

    def _text(self, name: str) -> Text:
        text = self._stored[name].result().text
        text.hashing()  # Most commands need the digests later.
        return text
