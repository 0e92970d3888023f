"""Real MIOpen DBs, against digests that were computed without this package."""

import hashlib
import re
from datetime import date

import pytest

from kit import docs, reference
from kit.hooks import assert_upstream_takes_it
from kit.logs import write_log
from kit.machine import ASM_GATE, BYTE_GATE, ELEMENT_GATE
from kit.project import ASM, BYTES, ELEMENTS, REPOSITORY, WRW, op
from kit.real_miopen import RealLines, items_of, key_of
from migrator.support.toml_table import tomllib

UNTOUCHED = ("6b8c2b77d99f4abf", "1f5d304066a7b1e1")
ELEMENT_DIGESTS = ("e56ab6e44568d5a4", "256504f162872418")
BYTE_DIGESTS = ("64f854c701330460", "23036e35f1e9f00e")
ASM_DIGESTS = ("43fcafd2424eff2c", "f78b191ffd4c2986")


def digest(text, unordered=False):
    if unordered:
        lines = (line.partition("=") for line in text.splitlines())
        text = "".join(f"{key}={';'.join(sorted(body.split(';')))}\n" for key, _, body in lines)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def add_example(project, name):
    (project.root / "migrations/0001_a.toml").write_bytes(
        (REPOSITORY / f"docs/examples/cleanups/{name}.toml").read_bytes()
    )


def state_files(project):
    return [data for name, data in project.snapshot().items() if name.startswith("dbs/state/")]


def test_upstreams_largest_retirement_is_applied_and_its_markdown_fits_a_pr(project, machine, real):
    project.db = "gfx90878"
    project.add_files(real / "cleanups/drop-eleven-solvers").commit()
    add_example(project, "drop-eleven-solvers")
    project.land(machine.become(project.db).build({}))
    assert digest(project.read(), unordered=True) == "7cf858a7a1d38bc6"
    assert len(project("diff", "--format", "markdown").out) < 12_000
    assert sum(map(len, state_files(project))) < 6_000_000
    assert_upstream_takes_it(project)


def test_the_element_gate_from_its_test_to_review_and_back(project, machine, real):
    project.add_files(real / "gfx942").add_shipped(ELEMENTS, ASM).commit()
    project.verify(machine, code=1)
    outcome = project("apply", "--arch", "gfx942", "--json", code=3).json["dbs"][0]["outcomes"][0]
    assert (outcome["entries"], outcome["perf_entries"], project.digests()) == (
        259,
        222,
        ELEMENT_DIGESTS,
    )
    assert re.search(
        f"^2x1024x256x256x1x1x1x1x512x16x0x0x0x2x2x0x1x1x0x0x1xNCHWxFP32xW=.*{WRW}",
        project.read("db"),
        re.M,
    )

    assert sum(map(len, state_files(project))) <= 300_000
    assert sum(data.count(b"\n") for data in state_files(project) if b"\0" not in data) <= 2600
    assert len(project("diff", "--format", "markdown").out) <= 8000

    (delta,) = project("diff", "--format", "json").json["dbs"]
    assert delta["files"][1]["lines"]["removed"] == 10
    lost = delta["lost_winners"]
    assert (len(lost), round(delta["median_slowdown"], 1), round(delta["worst_slowdown"], 2)) == (
        10,
        16.6,
        29.55,
    )
    assert lost[0]["key"] == "256-115-115-3x3-256-229-229-256-1x1-2x2-1x1-0-NCHW-FP32-W_g32"
    assert (sum(w["naive"] for w in lost), sum(w["doomed_by"] == ASM for w in lost)) == (5, 2)

    project("revert", ELEMENTS, "--all")
    assert project.digests() == UNTOUCHED


def test_a_build_that_flags_every_ck_entry_is_refused(project, machine, lines):
    project.write(*lines.excerpt).add_shipped(ELEMENTS)
    project.verify(machine.build({8: "'Group' in solver and direction == 'W'"}), code=1)
    assert project.refusal_kind() == "unsound-build"


def test_the_real_refresh_is_cleaned_on_carried_evidence(project, machine, real, lines):
    project.write(*RealLines(real / "gfx942-earlier").excerpt).add_shipped(ELEMENTS).land(machine)
    project.commit().write(*lines.excerpt)
    assert len(project.finding("regressed", "--base", "HEAD", code=1)["items"]) == 259
    project("adopt", "--all")
    project("check", code=1)
    (outcome,) = project.outcomes()
    assert (outcome["evidence"], outcome["carried"]) == ("hardware", True)
    assert project.texts() == reference.drop(*lines.excerpt, ELEMENT_GATE)
    project("check", "--base", "HEAD", "--strict")


def test_the_real_refresh_needs_nothing_but_adopt(project, real):
    project.add_files(real / "gfx942-earlier")("adopt", "--all")
    project.commit().add_files(real / "gfx942")("adopt", "--all")
    report = project.root.with_name("report.md")
    assert project.findings("--base", "HEAD", "--report", report) == []
    assert "a refresh: " in report.read_text()
    assert len(report.read_text()) < 4000


def test_the_readme_shows_a_real_report(project, real, monkeypatch):
    monkeypatch.setattr("migrator.rules.migration.today", lambda: date(2027, 1, 1))
    project.add_files(real / "gfx942").commit().git("branch", "develop")
    reason = 'reason = "No MI300X runner before February."'
    with (project.add_shipped(ELEMENTS).root / f"migrations/{ELEMENTS}.toml").open("a") as file:
        file.write(f'\n[[defer]]\narchs = ["gfx942"]\nuntil = 2027-02-01\n{reason}\n')
    report = project.root.with_name("report.md")
    project("check", "--base", "develop", "--report", report)
    shown = [row[2:] for row in docs.page("README.md").splitlines() if row.startswith("> ")]
    assert len(shown) > 3
    assert set(shown) <= set(report.read_text().splitlines())


def test_two_branches_merge_to_the_text_of_applying_both(project, machine, lines):
    project.write(*lines.excerpt).commit()("git-setup")
    both = project.commit().add_shipped(ELEMENTS, ASM).planned_texts()
    project.git("clean", "-fdq")
    for id, gate in ((ELEMENTS, ELEMENT_GATE), (ASM, ASM_GATE)):
        project.git("checkout", "-q", "-b", id, "main")
        project.add_shipped(id).land(machine.build({8: gate}))
        assert_upstream_takes_it(project)
        project.commit()
    assert project.texts() == reference.drop(*lines.excerpt, ASM_GATE)
    project.git("merge", ELEMENTS)
    project("adopt", "--all")
    project("check", "--strict")
    assert project.texts() == both


@pytest.mark.parametrize(("gate", "expected"), [(BYTES, BYTE_DIGESTS), (ASM, ASM_DIGESTS)])
def test_the_other_gates_on_gfx942(project, lines, gate, expected):
    project.write_plain(*lines.texts).add_shipped(gate)
    assert tuple(map(digest, project.planned_texts())) == expected


@pytest.mark.parametrize(
    ("gate", "when", "expected"),
    [
        (ELEMENT_GATE, "max_elements > INT_MAX", ELEMENT_DIGESTS),
        (BYTE_GATE, "max_bytes > INT_MAX and 'Large_Tensor' not in config", BYTE_DIGESTS),
        (ASM_GATE, "max_bytes > INT_MAX", ASM_DIGESTS),
        (
            "solver == 'GemmFwdRest' and workspace > 2**32",
            "workspace > ",
            ("71580067569dd319", UNTOUCHED[1]),
        ),
    ],
    ids=["elements", "bytes", "ASM-GTC", "GEMM"],
)
def test_each_gate_is_found_from_nothing_but_a_log(project, lines, gate, when, expected):
    log = write_log(project.write_plain(*lines.texts), gate)
    project("new", "Found", "--from-log", log)
    (rule,) = tomllib.loads((project.root / "migrations/0001_found.toml").read_text())["op"]
    assert " ".join(rule["when"].split()).startswith(when)
    assert tuple(map(digest, project.planned_texts())) == expected


def test_the_gfx950_pair(project, machine, real):
    project.db = "gfx950100"
    project.write(
        *(next(real.glob(f"user-dbs/gfx950*.{kind}.txt")).read_text() for kind in ("ufdb", "udb"))
    )
    project.add_shipped(ELEMENTS)("apply", "--arch", "gfx950")
    assert project.digests() == ("f7e9cea14938b877", "b4a72ef3ad89633f")
    project.add_shipped(BYTES).land(machine.become("gfx950100").build({8: BYTE_GATE}))
    assert project.digests() == ("50ce8aff398d0029", "5ce1f5bdbbd5c778")
    findings = project.findings("--user-db", real / "user-dbs", code=1)
    assert (BYTES, 2) in [(finding["migration"], len(finding["items"])) for finding in findings]


@pytest.mark.parametrize(
    ("name", "unordered", "expected"),
    [
        ("drop-solver", True, "199eea912b4421e2"),
        ("drop-by-config", True, "9cd3026d96813add"),
        ("split-gemm", False, "7a28b331185ffd40"),
        ("rename", False, "938fc5d85a761ba8"),
    ],
)
def test_upstreams_own_clean_ups(project, real, name, unordered, expected):
    add_example(project.add_files(real / "cleanups" / name), name)
    (find,) = [text for file, text in project.planned().items() if file.endswith(".fdb.txt")]
    assert digest(find, unordered) == expected


def test_dedupe_changes_only_the_lines_with_a_repeat(project, real):
    project.add_files(real / "oddities", "gfx942130.db.*").migration("0001_a", op("dedupe"))
    changed = 0
    deduped = project.planned()["gfx942130.db.txt"].splitlines()
    for before, after in zip(project.read("db").splitlines(), deduped, strict=True):
        first_items = {}
        for item in items_of(before):
            first_items.setdefault(item.partition(":")[0], item)
        assert items_of(after) == list(first_items.values())
        changed += before != after
    assert changed == 8646


def entries_and_configs(find, perf):
    return {(key_of(line), item) for line in (find + perf).splitlines() for item in items_of(line)}


def every_nth_shape(n, find, perf):
    find_lines = find.splitlines(keepends=True)[::n]
    perf_keys = {reference.describe(key_of(line))["perf_key"] for line in find_lines}
    perf_lines = [line for line in perf.splitlines(keepends=True) if key_of(line) in perf_keys]
    return "".join(find_lines), "".join(perf_lines)


def test_half_of_the_gfx950_pair_imports_the_rest_but_for_a_gate(project, machine, real):
    project.db = "gfx950100"
    whole = [next(real.glob(f"user-dbs/gfx950*.{k}.txt")).read_text() for k in ("ufdb", "udb")]
    project.write(*every_nth_shape(2, *whole))
    project.add_shipped(BYTES)("new", "Tuned", "--from-user-db", real / "user-dbs")
    project.land(machine.become("gfx950100").build({8: BYTE_GATE}))

    wanted = entries_and_configs(*reference.drop(*whole, BYTE_GATE))
    assert len(entries_and_configs(*whole) - wanted) == 4
    assert entries_and_configs(*project.texts()) == wanted


def test_a_hand_removal_comes_back_from_git_as_far_as_it_is_asked_to(project, lines):
    whole = lines.excerpt
    project.write(*whole).commit().write(*reference.drop(*whole, ASM_GATE)).commit()
    project("new", "Bring back", "--from-rev", "HEAD^", "--when", "direction != 'W'")
    wanted = reference.drop(*whole, f"{ASM_GATE} and direction == 'W'")
    assert project.texts() != wanted != whole
    assert entries_and_configs(*project.planned_texts()) == entries_and_configs(*wanted)


def test_a_solver_is_matched_by_its_whole_name(project, real):
    project.db = "gfx90878"
    project.add_files(real / "cleanups/drop-eleven-solvers")
    project.migration("0001_a", op(solvers="ConvHipImplicitGemmBwdDataV4R1"))
    assert project.planned_texts()[0].count("ConvHipImplicitGemmBwdDataV4R1Xdlops:") == 9572


def test_the_oddities_survive_unchanged_and_malformed_keys_are_counted(project, real):
    project.add_files(real / "oddities").migration("0001_a", op(when="max_elements > 2**60"))
    files = project.planned()
    for base, kind in [
        ("gfx942130", "db"),
        ("gfx803_36", "OpenCL.fdb"),
        ("gfx906_64", "OpenCL.fdb"),
    ]:
        assert files[f"{base}.{kind}.txt"] == project.read(kind, base)
    assert files["gfx1030_36.db.txt"].count(":") >= 9872
    result = project("plan", "--json")
    plans = {db["db"]: db["migrations"][0] for db in result.json["dbs"]}
    assert (list(plans), result.err) == (["gfx803_36", "gfx906_64", "gfx942130", "gfx1030_36"], "")
    assert (
        len({entry["key"] for entry in plans["gfx803_36"]["undecided"] if "HIP" in entry["file"]})
        == 48
    )


def test_real_repeated_solvers_and_keys_agree_with_the_plain_reference(project, real, lines):
    project.write(lines.excerpt[0]).add_files(real / "oddities", "gfx942130.db.*")
    pair = (next(real.glob(f"oddities/gfx950*.{kind}.txt")).read_text() for kind in ("ufdb", "udb"))
    project.write(*pair, db="gfx950100").migration(
        "0001_a", op(when="n <= 2 and '256, 128' in config")
    )
    files = project.planned()
    for db in ("gfx942130", "gfx950100"):
        expected = reference.drop(*project.texts(db), "n <= 2 and '256, 128' in config")
        assert expected != project.texts(db)
        assert digest(files[f"{db}.HIP.fdb.txt"] + files[f"{db}.db.txt"]) == digest(
            "".join(expected)
        )
