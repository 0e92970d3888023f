"""The README and each recipe run as printed, in a MIOpen checkout, with a mock for the GPU."""

import json
import re
import shutil

import pytest

from kit import docs
from kit.docs import run
from kit.logs import write_log
from kit.machine import ASM_GATE, ELEMENT_GATE
from kit.needs import tool
from kit.project import ELEMENTS, Project, find_line, key

pytestmark = pytest.mark.slow

_, *_SECTIONS = re.split(r"^## ", docs.page("docs/cookbook.md"), flags=re.M)
RECIPES = {section.partition("\n")[0]: section for section in _SECTIONS}


@pytest.fixture
def miopen(tmp_path, machine):
    """On `develop`, with migrator set up and no migration yet."""
    miopen = Project(tmp_path / "miopen").add_sample("gfx942130", "gfx942e4")
    (miopen.root / "src").mkdir()
    (miopen.root / "migrate.toml").unlink()
    miopen.dbs = miopen.dbs.rename(miopen.root / "src/kernels")
    miopen("init", "--dbs", miopen.dbs)
    miopen("adopt", "--all")
    (machine.folder / "bin").symlink_to(".")
    (miopen.root / "build").symlink_to(machine.folder)
    miopen.git("init", "-q", "-b", "develop")
    return miopen.commit()


def blocks(title, language="sh"):
    return docs.blocks(RECIPES[title], language)


def assert_green(miopen, base="develop"):
    """Nothing fails the test, and whatever a reviewer is shown has a migration behind it."""
    miopen("check", "--base", base, "--strict")
    assert miopen.db_status()["test"]["failing"] == 0
    assert not any(db["unexplained"] for db in miopen.diff("--base", base)["dbs"])


def add_settings(miopen, text, below="\\Z"):
    path = miopen.root / "migrate.toml"
    path.write_text(re.sub(below, lambda found: found[0] + text, path.read_text(), count=1))


def run_and_defer(miopen, title, base):
    """The reader pastes the deferrals before the recipe's last block."""
    *first, last = blocks(title)
    run(miopen.root, *first)
    miopen.paste_deferrals("--base", base)
    run(miopen.root, last)


def test_the_readmes_story(miopen):
    tool("cc")
    *first, last = docs.blocks(docs.page("README.md"))[2:]
    run(miopen.root, *first)
    miopen.paste_deferrals("--base", "develop")
    run(miopen.root, last)
    assert_green(miopen)
    assert "| `gfx942130` | applied, hardware evidence | 4" in (miopen.root / "pr.md").read_text()


def test_the_nightly_is_red(miopen):
    write_log(miopen, ELEMENT_GATE).rename(miopen.root / "nightly.log")
    run_and_defer(miopen, "The nightly is red", "develop")
    assert miopen.status(db="gfx942e4")["deferred_until"]
    assert (miopen.status()["state"], miopen.status()["entries"]) == ("applied", 4)
    assert "Gate from the nightly" in (miopen.root / "pr.md").read_text()
    assert_green(miopen)


def test_the_gpu_node_has_only_a_test_artifact(miopen, machine, tmp_path):
    pack, on_the_node, unpack = blocks("The GPU node has only a test artifact")
    node = tmp_path / "node"
    node.mkdir()
    (node / "artifact").symlink_to(machine.folder)
    run(miopen.add_shipped(ELEMENTS).commit().root, pack)
    shutil.copy(miopen.root / "to-node.tar", node)
    run(node, on_the_node)
    shutil.copy(node / "from-node.tar", miopen.root)
    run(miopen.root, unpack)
    assert (miopen.status()["state"], miopen.status()["carried"]) == ("applied", False)
    assert_green(miopen)


def test_the_compiler_changes(miopen, machine):
    machine.install_rocm("10.1.0", "22.0.0")
    miopen.add_shipped(ELEMENTS).land(machine)
    miopen.commit()
    machine.install_rocm("10.2.0", "23.0.0")
    machine.build({8: ELEMENT_GATE, 6: ASM_GATE})
    add_settings(miopen, *blocks("The compiler changes", "toml"), below=r"\[evidence\]\n")
    run_and_defer(miopen, "The compiler changes", "develop")
    assert [miopen.status(id)["state"] for id in ("0001", "0002")] == ["applied", "applied"]
    assert_green(miopen)


def test_some_shapes_need_a_new_tuning(miopen, machine):
    miopen.add_shipped(ELEMENTS).land(machine)
    tuned = find_line(key(141, "W"), GemmWrwUniversal=0.5)
    user_db = '"$MIOPEN_USER_DB_PATH/gfx942130.HIP.3_6_0_abc.ufdb.txt"'
    machine.script("MIOpenDriver", f"printf {json.dumps(tuned)} > {user_db}")
    run(miopen.commit().root, *blocks("Some shapes need a new tuning"))
    assert [line["key"] for line in miopen.delta()["won_back"]] == [key(141, "W")]
    assert tuned.strip() in miopen.read()
    assert_green(miopen)


def test_a_release_branch_needs_a_gate(miopen, machine):
    miopen.git("branch", "release")
    miopen.add_shipped(ELEMENTS).land(machine)
    on_develop = miopen.commit().state("receipts/*")
    run_and_defer(miopen, "A release branch needs a gate", "release")
    assert miopen.status()["state"] == "applied"
    assert set(miopen.state("receipts/*")).isdisjoint(on_develop)
    assert_green(miopen, "release")


def test_a_new_db_has_no_hardware(miopen):
    miopen.add_shipped(*(f"{number:04}" for number in range(1, 11))).commit()
    miopen.git("switch", "-c", "new-db")
    miopen.add_sample("gfx950100")
    add_settings(miopen, *blocks("A new DB has no hardware", "toml"))
    run_and_defer(miopen, "A new DB has no hardware", "develop")
    gate = miopen.status("0001", db="gfx950100")
    assert (gate["state"], gate["entries"]) == ("pending", 4)
    miopen("check", "--base", "develop", "--strict")


def test_a_release_needs_an_audit(miopen, machine, tmp_path, monkeypatch):
    machine.install_rocm("10.1.0", "22.0.0")
    miopen.git("tag", "rocm-10.0.0")
    miopen.add_shipped(ELEMENTS)
    for db in ("gfx942130", "gfx942e4"):
        miopen.verify(machine.become(db))
    miopen("apply", "--all")
    miopen.commit().git("tag", "rocm-10.1.0")
    installed = tmp_path / "rocm/share/miopen/db"
    shutil.copytree(miopen.dbs, installed, ignore=shutil.ignore_patterns("state"))
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "rocm"))
    printed = run(miopen.root, *blocks("A release needs an audit"))
    for sign in ("Passed: 2 DBs", "228 CUs", "22.0.0", "find entries 4 removed", ". clean"):
        assert sign in printed


def test_every_recipe_has_its_test():
    names = {f"test_{title.lower().replace(' ', '_')}" for title in RECIPES}
    assert names <= globals().keys()
