"""The promises to programs and to stored files. Add to what is frozen here; never change it."""

import inspect
import shutil
from pathlib import Path
from typing import get_args

import attrs
import pytest

import migrator
from kit.needs import tool
from kit.project import Project, key, op
from migrator.cli.main import migrate
from migrator.rules.loader import load_migration

FROZEN = Path(__file__).parent / "frozen"


def fields_of(kind, prefix):
    if isinstance(kind, type) and attrs.has(kind):
        for field in attrs.fields(kind):
            yield f"{prefix}.{field.name}"
            yield from fields_of(field.type, f"{prefix}.{field.name}")
        for name in dir(kind):
            if isinstance(getattr(kind, name), property):
                yield f"{prefix}.{name}"
    for argument in get_args(kind):
        yield from fields_of(argument, prefix)


def parameters_of(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else position
        need = "required" if parameter.default is parameter.empty else "optional"
        yield f"python {name}({parameter.name}) {place} {need}"


def interface():
    for name in migrator.__all__:
        member = getattr(migrator, name)
        yield f"python {name}"
        if inspect.isfunction(member):
            yield from parameters_of(name, member)
        elif name != "Workspace":
            yield from (f"field {field}" for field in fields_of(member, name))
    for folder in ("root", "dbs", "migrations", "state"):
        if hasattr(migrator.Workspace, folder):
            yield f"field Workspace.{folder}"
    for name, command in {"": migrate, **migrate.commands}.items():
        for parameter in command.params:
            for flag in parameter.opts:
                yield " ".join(f"migrate {name} {flag}".split())


def test_nothing_public_has_gone_and_nothing_new_is_required():
    frozen = set((FROZEN / "interface.txt").read_text().splitlines())
    current = set(interface())
    assert frozen - current == set()
    assert current - frozen == set(), "add these to frozen/interface.txt, unless they are required"


def test_the_public_names_are_the_verbs_with_their_arguments_and_results():
    members = [getattr(migrator, name) for name in migrator.__all__]
    verbs = list(filter(inspect.isfunction, members))
    results = [inspect.signature(verb).return_annotation for verb in verbs]
    arguments = [migrator.Selection, migrator.Progress]
    errors = [migrator.MigratorError, migrator.InputError, migrator.WriteError]
    assert set(members) == {*verbs, *results, *arguments, *errors}


def test_every_verb_is_a_function():
    verbs = {
        name.replace("-", "_") for name, command in migrate.commands.items() if not command.hidden
    }
    assert verbs <= {name for name in dir(migrator) if inspect.isfunction(getattr(migrator, name))}
    with pytest.raises(AttributeError):
        _ = migrator.force


def test_the_json_fields_beyond_those_of_the_results(gated):
    assert gated("status", "--json").json.keys() >= {"format", "dbs", "next"}
    assert gated("check", "--json").json.keys() >= {"format", "passed", "findings"}
    assert gated("apply", "--all", "--json", code=3).json.keys() >= {"format", "refused"}
    job = gated("fleet", "--json").json["include"][0]
    assert job.keys() >= {"db", "arch", "cu", "runner", "needs_driver"}
    verification = gated("verify", "--all", "--simulate", "--json").json
    assert verification["confirmed"] is True
    assert verification["dbs"][0]["receipts"][0]["class"] == "simulated"


def test_the_python_api_returns_refusals_and_raises_errors(gated):
    workspace = migrator.open_workspace(gated.dbs)
    assert migrator.apply(workspace, migrator.Selection(archs="gfx942"), "0001").refused
    with pytest.raises(migrator.MigratorError, match="Use one of: gfx942") as raised:
        migrator.status(workspace, migrator.Selection(archs=["gfx950"]))
    assert raised.value.exit_code == 2


EVERY_CONSTRUCT = (
    "(0 < n <= 2**5 and config_field(1) * 2.5 >= -1 "
    "or not filter[0] in (1, 3) if 'é' not in config else True) "
    "and max(prod(pad), abs(+k) // 3 % 2, 1 << bit_length(c)) - 1 "
    "!= trailing_zeros(min(split_k, UINT_MAX)) + 1"
)
GOLDEN = {
    op(solvers=["B", "A"], when="direction == 'W' and max_elements > INT_MAX"): "ce02cf3f0d7c4b27",
    op(when=EVERY_CONSTRUCT, perf="keep"): "c83ab9b51bc4d446",
    op("rename", solvers="A", to="B")
    + op("set", solvers="B", workspace="workspace + 765"): "0f150d316ad02318",
    op("restore", from_="0001_a", when="rank == 2"): "ab6278381a6f17eb",
    op() + f'entries = [{{key = "{key(1)}", solver = "A", config = "x"}}]': "cd22ce1e75ee35bb",
}


@pytest.mark.parametrize("text", GOLDEN, ids=range(len(GOLDEN)))
def test_checksum_scheme_1_is_frozen(project, text):
    migration = load_migration(project.migration("0002_b", text))
    assert migration.checksum.startswith(f"v1:{GOLDEN[text]}")


def test_the_workspace_of_format_1_opens_whole_and_takes_new_events(tmp_path, machine):
    tool("ssh-keygen")
    project = Project(shutil.copytree(FROZEN / "format-1", tmp_path / "work"))
    (history,) = project("history", "--json").json["dbs"]
    kinds = {event["kind"] for event in history["events"]}
    assert kinds == {"apply", "clean", "revert", "adopt", "retract"}
    assert {(run["class"], run["method"], run["signed"]) for run in history["receipts"]} == {
        ("simulated", "dbsync", True),
        ("simulated", "numerics", True),
    }
    findings = {(f["kind"], f["migration"]) for f in project("check", "--json").json["findings"]}
    # Its driver's log does not show that the solver ran, which format 1 did not ask for.
    # Nor did it ask which part of the build the other three's solvers need.
    assert findings == {
        ("outdated-evidence", "0001_drop"),
        ("outdated-evidence", "0002_rename"),
        ("outdated-evidence", "0003_set"),
        ("outdated-evidence", "0006_numerics"),
        ("pending", "0007_list"),
        ("failing", None),
    }
    (status,) = project("status", "--json").json["dbs"]
    states = [migration["state"] for migration in status["migrations"]]
    assert states == ["applied", "applied", "applied", "applied", "clean", "applied", "pending"]

    stored = {name: data for name, data in project.snapshot().items() if "/state/" in name}
    project.configure(
        '[evidence]\naccept = ["simulated"]\n[db.gfx942130]\nmemory_bytes = 1000\n'
        '[solvers]\nA = "none"\nOld = "none"\nLate = "none"\nK = "none"'
    )
    assert project.commit().status("0007")["state"] == "verified"
    project.migration("0008_new", op(solvers="K", when="n == 3"))
    project.migration("0009_new_and_clean", op(solvers="K", when="n == 9"))
    project("apply", "--all", code=3)
    # With no driver, it does not confirm 0006 anew.
    project.verify(machine.build({6: "solver == 'K' and n == 3"}), "--simulate", code=1)
    project("apply", "--all")
    project("check", "--strict")
    project("check", "--base", "HEAD")
    assert stored.items() <= project.snapshot().items()
    (log,) = project.state("receipts/*/before.log.gz")
    assert project.git("check-attr", "linguist-generated", log).out.endswith(": set\n")

    for id in ("0008", "0007", "0006", "0004", "0003", "0002", "0001"):
        project("revert", id, "--all")
    original = {name: digest[:16] for name, digest in history["events"][0]["after"].items()}
    assert project.digests() == tuple(original.values())


def test_the_workspace_of_format_2_opens_whole_and_takes_new_events(tmp_path, machine):
    tool("ssh-keygen")
    project = Project(shutil.copytree(FROZEN / "format-2", tmp_path / "work"))
    (history,) = project("history", "--json").json["dbs"]
    kinds = {event["kind"] for event in history["events"]}
    assert kinds == {"apply", "clean", "revert", "adopt", "retract"}
    assert {(run["class"], run["method"], run["signed"]) for run in history["receipts"]} == {
        ("simulated", method, True) for method in ("dbsync", "numerics", "retirement")
    }
    findings = {(f["kind"], f["migration"]) for f in project("check", "--json").json["findings"]}
    assert findings == {("pending", "0011_list"), ("failing", None)}
    (status,) = project("status", "--json").json["dbs"]
    states = [migration["state"] for migration in status["migrations"]]
    assert states == ["applied", "clean", "clean", *["applied"] * 7, "verified"]

    stored = {name: data for name, data in project.snapshot().items() if "/state/" in name}
    project("apply", "--all")
    project.accept("simulated")
    project.commit().migration("0012_new", op(solvers="W", when="n == 9"))
    project.verify(machine.build({6: "solver == 'W' and n == 9"}), "--simulate")
    project("apply", "--all")
    project("check", "--strict")
    project("check", "--base", "HEAD")
    assert stored.items() <= project.snapshot().items()

    for number in (*range(12, 3, -1), 1):
        project("revert", f"{number:04}", "--all")
    original = {name: digest[:16] for name, digest in history["events"][0]["after"].items()}
    assert project.digests() == tuple(original.values())


def test_the_workspace_of_format_3_opens_whole_and_takes_new_events(tmp_path, machine):
    project = Project(shutil.copytree(FROZEN / "format-3", tmp_path / "work"))
    history = project.history()
    assert [event["reason"] for event in history["events"] if event["reason"]] == ["An old shape."]
    (run,) = history["receipts"]
    assert (run["class"], run["commit"][:8]) == ("simulated", "c36eb468")
    assert project.finding_kinds("--strict") == {"deferred"}
    migrations = project.db_status()["migrations"]
    assert [each["state"] for each in migrations] == [*["applied"] * 3, "clean", "pending"]
    assert migrations[-1]["deferred_until"] == "2999-01-01"

    stored = {name: data for name, data in project.snapshot().items() if "/state/" in name}
    project.commit().verify(machine.build({6: "solver == 'B' and n == 4"}), "--simulate")
    project("apply", "--all")
    assert project.findings("--strict") == project.findings("--base", "HEAD") == []
    assert stored.items() <= project.snapshot().items()

    for number in (5, 3, 2, 1):
        project("revert", number, "--all")
    original = {name: digest[:16] for name, digest in history["events"][1]["after"].items()}
    assert project.digests() == tuple(original.values())
