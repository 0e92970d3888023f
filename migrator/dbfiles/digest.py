"""The digest that identifies a DB file."""

import hashlib
from collections.abc import Iterable

from migrator.support.limits import MIB

_BATCH_BYTES = MIB // 4


def digest_of(pieces: Iterable[bytes | memoryview], has_returns: bool) -> str:
    """SHA-256 with CRLF read as LF, so that git's line-end conversion does not change a DB's identity."""
    digest, batch, size = hashlib.sha256(), list[bytes | memoryview](), 0
    for original in pieces:
        piece = bytes(original).replace(b"\r\n", b"\n") if has_returns else original
        # Each update gives up the GIL and waits to get it back, so small pieces are gathered first.
        if (size := size + len(piece)) < _BATCH_BYTES:
            batch.append(piece)
        else:
            digest.update(b"".join(batch))
            digest.update(piece)
            batch, size = [], 0
    digest.update(b"".join(batch))
    return digest.hexdigest()
