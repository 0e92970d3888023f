"""Unpacking a DB in the background. Find files come first, to be searched during the rest."""

import threading
from concurrent.futures import Future
from typing import Any

from migrator.dbfiles.database import Database
from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.names import DbFiles, is_find_file, is_sqlite
from migrator.dbfiles.storage.container import StoredFile, unpack
from migrator.dbfiles.text import Text
from migrator.support.parallel import cores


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
        find_files_first = sorted(raw, key=is_find_file, reverse=True)
        self._stored = {name: Future[StoredFile]() for name in find_files_first}
        self._database = Future[Database]()
        arguments = (raw, limit, reuse_blocks_from)
        threading.Thread(target=self._work, args=arguments, daemon=True).start()

    def find_texts(self) -> dict[str, Text]:
        names = filter(is_find_file, self._stored)
        return {name: self._stored[name].result().text for name in names}

    def stored(self) -> dict[str, StoredFile]:
        return {name: future.result() for name, future in self._stored.items()}

    def database(self) -> Database:
        return self._database.result()

    def _work(self, raw: dict[str, bytes], limit: int, other: "Unpacking | None") -> None:
        paths = self._files.paths
        try:
            for name, future in self._stored.items():
                known = {}
                if other and name in other._stored:
                    known = other._stored[name].result().known_blocks()
                future.set_result(unpack(raw[name], paths[name], limit, cores(), known))
            files = {name: EditedFile(file.text) for name, file in self.stored().items()}
            database = Database(self.name, files, any(map(is_sqlite, paths.values())))
            for file in files.values():
                file.text.hashing()  # Most commands need the digests later.
            self._database.set_result(database)
        except BaseException as error:
            futures: list[Future[Any]] = [*self._stored.values(), self._database]
            for waiting in futures:
                if not waiting.done():
                    waiting.set_exception(error)
