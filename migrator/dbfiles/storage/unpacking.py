"""Unpacking a DB in the background, find files first: those are searched while the perf file is decoded."""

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
    """`raw` holds the bytes on disk. `twin` is another version of the DB, whose blocks need no second decoding."""

    def __init__(
        self,
        files: DbFiles,
        raw: dict[str, bytes],
        limit: int,
        reuse_blocks_from: "Unpacking | None",
    ) -> None:
        self.name = files.name
        self._files = files
        self._stored = {
            name: Future[StoredFile]() for name in sorted(raw, key=is_find_file, reverse=True)
        }
        self._database = Future[Database]()
        threading.Thread(
            target=self._work, args=(raw, limit, reuse_blocks_from), daemon=True
        ).start()

    def find_texts(self) -> dict[str, Text]:
        return {
            name: future.result().text
            for name, future in self._stored.items()
            if is_find_file(name)
        }

    def stored(self) -> dict[str, StoredFile]:
        return {name: future.result() for name, future in self._stored.items()}

    def database(self) -> Database:
        return self._database.result()

    def _work(
        self, raw: dict[str, bytes], limit: int, reuse_blocks_from: "Unpacking | None"
    ) -> None:
        try:
            for name, future in self._stored.items():
                other = (
                    reuse_blocks_from._stored[name].result()
                    if reuse_blocks_from and name in reuse_blocks_from._stored
                    else None
                )
                known = other.known_blocks() if other else {}
                future.set_result(unpack(raw[name], self._files.paths[name], limit, cores(), known))
            drafts = {name: EditedFile(file.text) for name, file in self.stored().items()}
            database = Database(
                self._files.name, drafts, any(map(is_sqlite, self._files.paths.values()))
            )
            database.start_hashing()  # Most commands need the digests later.
            self._database.set_result(database)
        except BaseException as error:
            futures: list[Future[Any]] = [*self._stored.values(), self._database]
            for waiting in futures:
                if not waiting.done():
                    waiting.set_exception(error)
