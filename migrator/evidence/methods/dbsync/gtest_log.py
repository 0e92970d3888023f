"""Googletest's console output and its JSON and XML reports."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from xml.etree import ElementTree

import ijson

from migrator.dbfiles.names import ARCH, DbName, system_file
from migrator.evidence.failures import Failure, find_failures, read_failure
from migrator.evidence.log import CLEAN_MODE_SIGNS

_TEST_NAME = "StaticFDBSync"
_DEPTH_OF_A_TEST = 3
COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_TIMESTAMP = re.compile(
    r"^\[?[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:.,]+Z?\]? ?|^\[[0-9:.]{8,15}\] ?", re.MULTILINE
)
_PROGRESS = re.compile(r"Lines of find db completed:[0-9]*")
_FIND_DB = re.compile(r'FDB:\s+"((?:[^"\\\n]|\\.){0,4096})"')
_PERF_DB = re.compile(r"Loading\s+\S{1,999}\s+from\s[^\n]{0,4096}?\b(gfx\w{1,40}\.db\.txt)")
_PARAMETER = re.compile(rf'\("({ARCH})", ([0-9]{{1,4}})\)')
_FAILED_PARAMETER = re.compile(r"where GetParam\(\) = (.{0,30})")
# The count is the device's own only for the parameter 0.
_DEVICE_COUNT = re.compile(r"Handle CU count: ([0-9]{1,9}) Parameter Value: 0\b")


class Case(NamedTuple):
    """One parameter of StaticFDBSync. Its index means different GPUs in different revisions."""

    arch: str
    hip_count: int
    completed: bool
    failures: list[Failure]

    def is_for(self, db: DbName) -> bool:
        return self.arch == db.arch and (db.cu is None or self.hip_count in (0, db.hip_count))


class ConsoleLog:
    """The test's console output, without colours, CI timestamps and progress."""

    def __init__(self, text: str) -> None:
        text = COLOUR.sub("", text)
        text = _TIMESTAMP.sub("", text)
        self.text = _PROGRESS.sub("\n", text)

    @property
    def find_db_paths(self) -> list[str]:
        return [re.sub(r"\\(.)", r"\1", quoted) for quoted in _FIND_DB.findall(self.text)]

    @property
    def device_counts(self) -> list[int]:
        """The multiprocessor counts that the test saw."""
        return [int(count) for count in _DEVICE_COUNT.findall(self.text)]

    @property
    def failed_cases(self) -> list[Case]:
        """The console shows a parameter only on failure."""
        return [_case(found, "completed", []) for found in _FAILED_PARAMETER.findall(self.text)]

    @property
    def has_started(self) -> bool:
        return "[ RUN      ]" in self.text or bool(self.find_db_paths)

    @property
    def has_finished(self) -> bool:
        return "[  PASSED  ]" in self.text or bool(self.failed_cases)

    @property
    def shows_clean_mode(self) -> bool:
        return any(sign in self.text for sign in CLEAN_MODE_SIGNS)

    def failures(self) -> list[tuple[DbName | None, Failure]]:
        """Each with the DB named by the last `FDB:` line before it."""
        return [(db, failure) for _, db, failure in self._placed_failures()]

    def pasted_failures(self) -> list[tuple[DbName | None, Failure]]:
        """A paste may have lost an `FDB:` line, so a message's own perf-db path comes first."""
        placed = self._placed_failures()
        ends = [*(start for start, _, _ in placed[1:]), len(self.text)]
        found = []
        for (start, db, failure), end in zip(placed, ends, strict=False):
            path = _PERF_DB.search(self.text, start, end)
            known = system_file(path[1]) if path else None
            found.append((known[0] if known else db, failure))
        return found

    def _placed_failures(self) -> list[tuple[int, DbName | None, Failure]]:
        starts = []
        dbs: list[DbName | None] = [None]
        for header in _FIND_DB.finditer(self.text):
            known = system_file(re.split(r"[\\/]", header[1])[-1])
            starts.append(header.start())
            dbs.append(known[0] if known else None)
        found = sorted(find_failures(self.text))
        return [(start, dbs[bisect_right(starts, start)], failure) for start, failure in found]


def is_report(text: str) -> bool:
    return '"testsuites"' in text or "<testsuites" in text


def read_report(text: str) -> list[Case]:
    """JSON or XML, whatever a paste has put around it. Raises ValueError if it is damaged."""
    if "<testsuites" in text:
        return _read_xml_report(text[text.index("<testsuites") : text.rfind(">") + 1])
    return read_json_report([text[text.find("{") : text.rfind("}") + 1].encode()])


def read_json_report(pieces: Iterable[bytes]) -> list[Case]:
    """Raises ValueError if it is no such report. Only one message is in memory at a time."""
    try:
        return list(_json_cases(ijson.basic_parse(ijson.from_iter(pieces))))
    except ijson.JSONError as error:
        raise ValueError("it is not valid JSON") from error


def _json_cases(events: Iterable[tuple[str, Any]]) -> Iterator[Case]:
    """The report holds suites, those hold tests, and those hold failures."""
    depth = 0
    key = ""
    has_suites = False
    test: dict[str, str] = {}
    failures: list[Failure] = []
    for event, value in events:
        if event == "map_key":
            key = value
        elif event == "string" and key == "failure":
            failures.append(read_failure(value))
        elif event == "string" and depth == _DEPTH_OF_A_TEST:
            test[key] = value
        elif event == "start_map":
            depth += 1
        elif event == "end_map":
            if depth == _DEPTH_OF_A_TEST:
                if _TEST_NAME in test.get("name", ""):
                    yield _case(test.get("value_param", ""), test.get("result", ""), failures)
                test = {}
                failures = []
            depth -= 1
        elif event == "start_array" and key == "testsuites":
            has_suites = True
    if not has_suites:
        raise ValueError("not a googletest report")


def _read_xml_report(text: str) -> list[Case]:
    """The text starts at the root element, so it can declare no entities."""
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise ValueError(str(error)) from error
    cases = []
    for test in root.iter("testcase"):
        if _TEST_NAME in test.get("name", ""):
            messages = (found.text or found.get("message", "") for found in test.iter("failure"))
            failures = list(map(read_failure, messages))
            cases.append(_case(test.get("value_param", ""), test.get("result", ""), failures))
    return cases


def _case(parameter: str, result: str, failures: list[Failure]) -> Case:
    completed = result.upper() == "COMPLETED"
    match = _PARAMETER.search(parameter)
    if not match:
        return Case("", 0, completed, failures)
    return Case(match[1], int(match[2]), completed, failures)
