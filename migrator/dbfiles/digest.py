"""The digest that identifies a DB file."""

import hashlib
from collections.abc import Iterable

from migrator.support.limits import MIB

_BATCH_BYTES = MIB // 4


def digest_of(pieces: Iterable[bytes | memoryview], has_returns: bool) -> str:
    """SHA-256 with CRLF read as LF, so that git's line-end conversion keeps a DB's identity."""
    digest = hashlib.sha256()
    batch: list[bytes | memoryview] = []
    size = 0
    for piece in pieces:
        if has_returns:
            piece = bytes(piece).replace(b"\r\n", b"\n")
        size += len(piece)
        # Each update gives up the GIL and waits to get it back, so small pieces are gathered first.
        if size < _BATCH_BYTES:
            batch.append(piece)
        else:
            digest.update(b"".join(batch))
            digest.update(piece)
            batch = []
            size = 0
    digest.update(b"".join(batch))
    return digest.hexdigest()
