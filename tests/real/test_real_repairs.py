"""Faults planted among real lines, then drafted, retested and mended on Debian's MIOpen."""

import re
import shlex

import pytest

from kit import reference, world
from kit.project import op
from kit.real_miopen import (
    GEMM,
    WINOGRAD,
    items_of,
    key_of,
)

NAIVE = "ConvDirectNaiveConvFwd"


def make_inapplicable(db, entry):
    """A solver of another direction."""
    solver = "GemmBwdRest" if entry["direction"] == "F" else GEMM
    db.finds[0][entry["key"]][solver] = "99,0,miopenConvolutionFwdAlgoGEMM"


def spoil_config(db, entry):
    db.perf[entry["perf_key"]][WINOGRAD] = "0"


def lose_config(db, entry):
    del db.perf[entry["perf_key"]][WINOGRAD]


def tune_the_untunable(db, entry):
    db.finds[0][entry["key"]].setdefault(NAIVE, "99,0,miopenConvolutionFwdAlgoDirect")
    db.perf[entry["perf_key"]][NAIVE] = "1"


def plant(project, lines, *faults):
    """Each fault goes on a line of its own, among real lines that pass."""
    project.accept("simulated")
    find, perf = lines.pair(lines.find[::400])
    victims = []
    for entry in reference.entries(find, perf):
        if entry["solver"] == WINOGRAD and entry["direction"] == "F":
            victims.append(entry)
    db = reference.Db(find, perf)
    for fault, entry in zip(faults, victims, strict=False):
        fault(db, entry)
    world.write_db(project, db)


def find_entries(find):
    return {(key_of(line), item) for line in find.splitlines() for item in items_of(line)}


def test_four_faults_are_mended_by_one_draft_and_one_apply(project, miopen, lines):
    plant(project, lines, make_inapplicable, spoil_config, lose_config, tune_the_untunable)
    log = miopen.run_test(project).out
    for message in ("not applicable", "Invalid perf", "does not exist", "Non-Tunable"):
        assert message in log

    miopen.verify(project, "--draft", "Mend", "--strict")
    project("apply", "--all")

    assert miopen.run_test(project, miopen.wanted_kernels(project)).code == 0
    project("check", "--strict")


def test_lost_perf_lines_give_no_rule_about_shapes(project, miopen, lines):
    find, perf = lines.pair(lines.find[::100])
    project.accept("simulated")
    kept = [line for line in perf.splitlines(keepends=True) if "xNHWCx" not in line]
    project.write(find, "".join(kept))

    miopen.verify(project, "--draft", "Mend", "--sweeping", "--strict")
    (draft,) = project.root.glob("migrations/*.toml")
    assert "layout" not in draft.read_text()
    project("apply", "--all")
    assert project.status()["entries"] > 20

    project.write(find, perf)("adopt", "--all")
    assert project.status()["state"] == "applied"


def test_a_build_without_ck_is_named_and_its_sound_parts_are_drafted(project, miopen, lines):
    find, perf = lines.pair(lines.find[::400], with_ck=True)
    db = reference.Db(find, perf)
    victim = next(each for each in reference.entries(find, perf) if each["solver"] == WINOGRAD)
    spoil_config(db, victim)
    project.accept("simulated")
    world.write_db(project, db)

    (receipt,) = miopen.verify(project, "--json").json["dbs"][0]["receipts"]
    assert receipt["broken_parts"] == ["CK"]
    assert "CK" in project(*shlex.split(receipt["draft_command"])[1:]).text
    miopen.verify(project)
    project("apply", "--all")
    assert {change[3] for change in project.claimed()} == {WINOGRAD}


@pytest.mark.parametrize("fault", [make_inapplicable, spoil_config, lose_config])
def test_a_draft_leaves_the_find_entries_that_upstreams_cleaner_leaves(
    project, miopen, lines, fault
):
    plant(project, lines, fault)
    planted = find_entries(project.read())
    cleaned = find_entries(miopen.cleaned_find_db(project))

    miopen.verify(project, "--draft", "Mend", "--strict")
    project("apply", "--all")

    left = find_entries(project.read())
    assert len(planted ^ left) == 1
    # An older cleaner leaves an inapplicable entry where it is.
    assert cleaned == left or (fault is make_inapplicable and cleaned == planted)


def winograd_siblings(lines):
    """Two real lines that share a perf line, and on it their Winograd config."""
    by_perf_key = {}
    for line in lines.with_solver(WINOGRAD)[::-1]:
        perf_key = reference.describe(key_of(line))["perf_key"]
        if perf_key in by_perf_key:
            return by_perf_key[perf_key], line
        by_perf_key[perf_key] = line
    raise AssertionError("no two lines are siblings")


@pytest.mark.parametrize(
    ("fault", "failing"),
    [(None, [2, 1]), (make_inapplicable, [3, 2]), (spoil_config, [4, 3])],
    ids=["a healthy sibling", "an inapplicable sibling", "a sibling with an invalid config"],
)
def test_the_changed_lines_give_the_verdict_of_a_full_run(project, miopen, lines, fault, failing):
    project.accept("simulated")
    pair = winograd_siblings(lines)
    find, perf = lines.pair([*lines.find[::200], *pair])
    own = {e["key"]: e for e in reference.entries(find, perf) if e["solver"] == WINOGRAD}
    gated, sibling = (own.pop(key_of(line)) for line in pair)
    db = reference.Db(find, perf)
    for entry in (gated, next(iter(own.values()))):
        make_inapplicable(db, entry)
    if fault:
        fault(db, sibling)
    world.write_db(project, db)
    stale = list(db.finds[0][gated["key"]])[-1]
    project.migration("0001_a", op(solvers=stale, when=f"key == {gated['key']!r}"))

    (partial,) = miopen.verify(project, "--json").json["dbs"]
    (full,) = miopen.verify(project, "--json", "--full").json["dbs"]

    assert partial["migrations"] == full["migrations"]
    receipts = [*partial["receipts"], *full["receipts"]]
    assert [receipt["retested_lines"] for receipt in receipts] == [2, None]
    assert [receipt["failing"] for receipt in receipts] == [failing, failing]
    assert sorted(receipts[0]["leftovers"]) == sorted(receipts[1]["leftovers"])


def test_a_sibling_that_loses_its_config_is_refused_with_or_without_a_full_run(
    project, miopen, lines
):
    """The config is invalid, so it goes. The sibling's find entry stays, and now has none."""
    project.accept("simulated")
    pair = winograd_siblings(lines)
    find, perf = lines.pair([*lines.find[::200], *pair])
    db = reference.Db(find, perf)
    spoil_config(db, reference.describe(key_of(pair[0])))
    world.write_db(project, db)
    project.migration(
        "0001_a",
        op(solvers=WINOGRAD, when=f"key == {key_of(pair[0])!r}"),
        op("drop-config", solvers=WINOGRAD, when="config == '0'"),
    )

    (partial,) = miopen.verify(project, "--json", code=1).json["dbs"]
    (full,) = miopen.verify(project, "--json", "--full", code=1).json["dbs"]

    assert partial["migrations"] == full["migrations"]
    assert key_of(pair[1]) in partial["migrations"][0]["reason"]
    assert partial["receipts"][0]["failing"] == full["receipts"][0]["failing"]


def test_a_config_that_no_find_entry_uses_is_tested_through_a_stand_in(project, miopen, lines):
    plant(project, lines, spoil_config)
    project.write(reference.drop(*project.texts(), "config == '0'")[0])
    project.migration("0001_a", op("drop-config", solvers=WINOGRAD, when="config == '0'"))
    miopen.verify(project)
    project("apply", "--all")
    assert not re.search(rf"{WINOGRAD}:0\b", project.read("db"))
