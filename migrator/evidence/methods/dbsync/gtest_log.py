"""Googletest's console output and its JSON and XML reports."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple
from xml.etree import ElementTree

from migrator.dbfiles.names import ARCH, DbName, system_file
from migrator.evidence.failures import Failure, find_failures, read_failure
from migrator.support import serial

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_TIMESTAMP = re.compile(
    r"^\[?[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:.,]+Z?\]? ?|^\[[0-9:.]{8,15}\] ?", re.MULTILINE
)
_PROGRESS = re.compile(r"Lines of find db completed:[0-9]*")
_FIND_DB = re.compile(r'FDB:\s+"((?:[^"\\\n]|\\.){0,4096})"')
_PARAMETER = re.compile(rf'\("({ARCH})", ([0-9]{{1,4}})\)')
_CLEAN_MODE = (
    "Removing entry from fdb",
    "Updating entry in fdb",
    "Rewrite Record at key",
    "Updated workspace in",
)


class Case(NamedTuple):
    """One parameter of StaticFDBSync. Its index means different GPUs in different revisions, so it is unused."""

    arch: str
    hip_count: int
    completed: bool
    failures: list[Failure]

    def is_for(self, db: DbName) -> bool:
        return self.arch == db.arch and (db.cu is None or self.hip_count in (0, db.hip_count))


class Console:
    def __init__(self, text: str) -> None:
        self.text = _PROGRESS.sub("\n", _TIMESTAMP.sub("", _COLOUR.sub("", text)))

    @property
    def find_db_paths(self) -> list[str]:
        return [re.sub(r"\\(.)", r"\1", match[1]) for match in _FIND_DB.finditer(self.text)]

    @property
    def device_counts(self) -> list[int]:
        """The multiprocessor counts that the test saw. It prints a true one only for the parameter 0."""
        return [
            int(n)
            for n in re.findall(r"Handle CU count: ([0-9]{1,9}) Parameter Value: 0\b", self.text)
        ]

    @property
    def failed_cases(self) -> list[Case]:
        """The console shows a parameter only on failure."""
        return [
            _case(found, "completed", ())
            for found in re.findall(r"where GetParam\(\) = (.{0,30})", self.text)
        ]

    @property
    def has_started(self) -> bool:
        return "[ RUN      ]" in self.text or bool(self.find_db_paths)

    @property
    def has_finished(self) -> bool:
        return "[  PASSED  ]" in self.text or bool(self.failed_cases)

    @property
    def shows_clean_mode(self) -> bool:
        return any(sign in self.text for sign in _CLEAN_MODE)

    def failures(self) -> list[tuple[DbName | None, Failure]]:
        """Each with the DB named by the last `FDB:` line before it."""
        headers = list(_FIND_DB.finditer(self.text))
        starts = [header.start() for header in headers]
        known = [None, *(system_file(re.split(r"[\\/]", header[1])[-1]) for header in headers)]
        found = [
            (known[bisect_right(starts, at)], failure)
            for at, failure in sorted(find_failures(self.text))
        ]
        return [(db[0] if db else None, failure) for db, failure in found]


def is_report(text: str) -> bool:
    return '"testsuites"' in text or "<testsuites" in text


def read_report(text: str) -> list[Case]:
    """JSON or XML, whatever a paste has put around it. Raises ValueError if it is damaged."""
    if "<testsuites" in text:
        return _read_xml_report(text[text.index("<testsuites") : text.rfind(">") + 1])
    return read_json_report(text[text.find("{") : text.rfind("}") + 1])


def read_json_report(text: str) -> list[Case]:
    """Raises ValueError if it is no such report."""
    try:
        tests = [test for suite in serial.loads(text)["testsuites"] for test in suite["testsuite"]]
        return [
            _case(
                test.get("value_param", ""),
                test["result"],
                (f["failure"] for f in test.get("failures", ())),
            )
            for test in tests
            if "StaticFDBSync" in test["name"]
        ]
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError("not a googletest report") from error


def _read_xml_report(text: str) -> list[Case]:
    """The text starts at the root element, so it can declare no entities."""
    try:
        tests = ElementTree.fromstring(text).iter("testcase")
    except ElementTree.ParseError as error:
        raise ValueError(str(error)) from error
    return [
        _case(
            test.get("value_param", ""),
            test.get("result", ""),
            (failure.text or failure.get("message", "") for failure in test.iter("failure")),
        )
        for test in tests
        if "StaticFDBSync" in test.get("name", "")
    ]


def _case(parameter: str, result: str, messages: Iterable[str]) -> Case:
    match = _PARAMETER.search(parameter)
    arch, hip_count = (match[1], int(match[2])) if match else ("", 0)
    return Case(arch, hip_count, result.upper() == "COMPLETED", list(map(read_failure, messages)))
