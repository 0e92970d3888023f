"""Taking out of what a program printed all that says who ran it, or where. Receipts are public."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import PurePath

from migrator.dbfiles.keys import LAYOUTS, TYPE_BYTES, parse_key
from migrator.dbfiles.names import DbName
from migrator.dbfiles.solvers import is_known
from migrator.evidence.failures import WORDING
from migrator.evidence.host.machine import Machine

_REDACTED = b"[redacted]"
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|(?:^|_)KEY|AUTH(?!OR)|COOKIE", re.I)
# A shorter secret may be part of anything, so it is blanked as a name is: only as a whole word.
_LONG_SECRET = 8
_SHORTEST_SECRET = 4
_HOME_VARIABLES = ("HOME", "USERPROFILE")
_NAME_VARIABLES = ("USER", "LOGNAME", "USERNAME", "HOSTNAME", "COMPUTERNAME")

# From a path's first slash to its last. A test's full name looks like one, and is none.
_FOLDERS = re.compile(rb"""/(?!\w+\.StaticFDBSync/)[^\s"'\\]*(?:\\u[^\s"'\\]*)*/""")
# Some builds start each error with the host's name, which may be new with every job.
_HOST_OF_AN_ERROR = re.compile(rb"(?:(?<=\\n)|(?<![\\\w.-]))[\w.-]+(?=:[\w./-]+\.[ch]pp:[0-9]+: )")

# What verdicts are read from, besides the failures. A user called `test` must not blank them.
_OTHER_WORDING = """
    testsuites testsuite name value param result failure test tests where count CU FDB
    CK grouped conv library not found for device to resolve symbols in version mismatch
    Removing entry from fdb Updating Rewrite Record at key workspace MIOpen build no GPU was used
    Solution Convolution Verifies OK FAILED suitable algorithm cmd object failed access fault by
"""


class Redactor:
    """Blanks paths, host and user names, secrets, and the launcher's arguments."""

    def __init__(self, machine: Machine, db: DbName) -> None:
        environments = (os.environ, machine.environment)
        homes = _values(environments, _HOME_VARIABLES)
        self._homes = {home: "~" for home in homes if PurePath(home).name}

        wording = f"{WORDING} {_OTHER_WORDING} {db.arch} {db.hip_find_file} {db.perf_file}"
        wording += " ".join(["", *LAYOUTS, *TYPE_BYTES])
        secrets = _values(environments, list(filter(_SECRET_NAME.search, chain(*environments))))
        arguments = {word.split("=", 1)[-1] for word in machine.launcher}
        self._secrets = []
        for secret in sorted(secrets | arguments, key=len, reverse=True):  # One may hold another.
            # A CACHE_KEY may hold the DB's name or a find key, and the log must keep those.
            is_needed = secret in wording or parse_key(secret) or is_known(secret)
            if len(secret) >= _LONG_SECRET and not is_needed:
                self._secrets += _spellings(secret)

        names = machine.names | _values(environments, _NAME_VARIABLES)
        names |= {name.partition(".")[0] for name in names}
        names |= {secret for secret in secrets if _SHORTEST_SECRET <= len(secret) < _LONG_SECRET}
        names -= set(re.split(r"[\W_]+", wording))
        self._names = []
        for name in sorted(names, key=len, reverse=True):
            if not name.isdigit() and not is_known(name):
                self._names += _spellings(name)

    def redact(self, text: bytes, folders: Mapping[str, str]) -> bytes:
        """`folders` gives the label that stands for each of these paths, innermost first."""
        text = text.replace(rb"\/", b"/")  # As googletest's JSON spells it.
        for folder, label in {**folders, **self._homes}.items():
            for spelling in _spellings(folder):
                text = _without_word(text, spelling, label.encode())
        for secret in self._secrets:
            text = text.replace(secret, _REDACTED)
        text = _FOLDERS.sub(b"/.../", text)
        if re.search(rb"pp:[0-9]+: (?!Failure|Skipped)", text):  # The next search is slow.
            text = _HOST_OF_AN_ERROR.sub(_REDACTED, text)
        for name in self._names:
            text = _without_word(text, name, _REDACTED)
        return text


def _values(environments: Iterable[Mapping[str, str]], variables: Iterable[str]) -> set[str]:
    values: set[str] = set()
    for environment in environments:
        values.update(environment.get(variable, "") for variable in variables)
    return values - {""}


def _spellings(text: str) -> list[bytes]:
    """As it is, and as C++ and JSON quote it."""
    quoted = json.dumps(text, ensure_ascii=False)[1:-1]
    escaped = json.dumps(text)[1:-1]
    return [os.fsencode(spelling) for spelling in dict.fromkeys([escaped, quoted, text])]


def _without_word(text: bytes, word: bytes, label: bytes) -> bytes:
    """The word comes first in the pattern, which makes it quick. JSON's `\\n` is no letter."""
    literal = re.escape(word)
    pattern = rb"%s(?![^\W_])" % literal
    if word[:1].isalnum():
        pattern += rb"(?:(?<![^\W_]%s)(?<!\\%s)|(?<=\\[nrt]%s))" % (literal, literal, literal)
    return re.sub(pattern, label, text)
