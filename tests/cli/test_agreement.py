"""One workspace goes through each state of its evidence, and every command says the same of it."""

import shutil
import subprocess
from datetime import datetime, timedelta, timezone
from time import sleep

import pytest

import migrator
from kit.needs import tool
from kit.project import Project, find_line, key, op

GATED = key(1)
FIND = find_line(GATED, A=1, B=2) + find_line(key(2), A=1, B=2)
GATE = {6: "solver == 'A' and n == 1"}


@pytest.fixture
def db(project, machine):
    machine.build(GATE).install_rocm("10.1.0", "22")
    project.write(FIND, "").commit().migration("0001_gate", op(solvers="A", when="n == 1"))
    return project


def copy_of(project):
    """For the commands that write."""
    folder = project.root.with_name("copy")
    shutil.rmtree(folder, ignore_errors=True)
    return Project(shutil.copytree(project.root, folder))


def confirmations(project, machine):
    """With only a driver no test runs, so `verify` says what the receipts so far confirm."""
    result = copy_of(project)("verify", "--driver", machine.driver, "--json", code=None).json
    return [migration["confirmed"] for migration in result["dbs"][0]["migrations"]]


def require_waiting(project, machine, refusal):
    """With no `refusal`, it is ready to apply."""
    status = project.status()
    (outcome,) = copy_of(project)("apply", "--all", "--json", code=None).json["dbs"][0]["outcomes"]
    findings = project("check", "--json", code=None).json["findings"]
    (finding,) = [each for each in findings if each["migration"] and each["kind"] != "evidence"]

    assert status["refusal"] == refusal
    assert outcome["result"] == ("refused" if refusal else "applied")
    assert confirmations(project, machine) == [not refusal]
    assert status["command"].partition("  #")[0] in finding["next_step"]
    if refusal:
        assert outcome["reason"] == status["reason"]
        assert status["reason"] in finding["message"]
        assert outcome["next_step"] == finding["next_step"]


def require_applied(project, machine, receipts, has_lapsed):
    """It rests on these `receipts`. If it has lapsed and has some, only today's rules refuse it."""
    status = project.status()
    (change,) = project("why", GATED, "--json").json["dbs"][0]["changes"]
    findings = project("check", "--json", code=None).json["findings"]
    expected = ["outdated-evidence" if receipts else "evidence"] if has_lapsed else []

    assert status["state"] == "applied"
    assert bool(status["lapsed"]) == has_lapsed
    assert status["evidence"] == change["evidence"] == ("hardware" if receipts else None)
    assert (change["receipts"], change["lapsed"]) == (receipts, status["lapsed"])
    assert [each["kind"] for each in findings if each["migration"]] == expected
    assert confirmations(project, machine) == [False] * has_lapsed

    # What a PR adds meets today's rules, with no exception.
    (cause,) = project("diff", "--json").json["dbs"][0]["causes"]
    assert project("check", "--base", "HEAD", code=None).code == has_lapsed
    assert cause["receipts"] == ([] if has_lapsed else receipts)
    assert bool(cause["lapsed"]) == has_lapsed


def verify(project, machine, *flags, code=0):
    """The id of its first receipt."""
    return project.verify(machine, "--json", *flags, code=code).json["dbs"][0]["receipts"][0]["id"]


def retract(project, receipt):
    """What it undermines is what `check` then fails for."""
    undermined = migrator.retract(migrator.open_workspace(project.root), receipt, "No").undermines
    findings = project("check", "--json", code=None).json["findings"]
    assert set(undermined) == {f["migration"] for f in findings if f["severity"] == "error"}
    return undermined


def test_every_command_gives_the_same_answer(db, machine):
    require_waiting(db, machine, "no-evidence")

    wrong = verify(db, machine.build({}), code=1)
    require_waiting(db, machine, "not-needed")

    first = verify(db, machine.build(GATE), code=1)
    require_waiting(db, machine, "conflict")

    assert not retract(db, wrong)
    require_waiting(db, machine, None)

    db.accept("emulator")
    require_waiting(db, machine, "policy")

    db.configure()
    db("apply", "--all")
    require_applied(db, machine, [first], has_lapsed=False)

    db.configure('[evidence]\ntoolchain = { rocm = "10.2.*" }')
    require_applied(db, machine, [first], has_lapsed=True)

    machine.install_rocm("10.2.0", "22")
    renewal = verify(db, machine)
    require_applied(db, machine, [renewal], has_lapsed=False)

    assert not retract(db, first)
    require_applied(db, machine, [renewal], has_lapsed=False)

    assert retract(db, renewal)
    require_applied(db, machine, [], has_lapsed=True)

    renewal = verify(db, machine)
    require_applied(db, machine, [renewal], has_lapsed=False)

    shutil.rmtree(*db.state(f"receipts/{renewal}"))
    require_applied(db, machine, [], has_lapsed=True)

    db("revert", "1", "--all")
    require_waiting(db, machine, "unusable-receipt")


def test_status_does_not_remember_a_signature_that_has_expired(db, machine, tmp_path):
    signing_key = tmp_path / "key"
    command = [tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", signing_key]
    subprocess.run(command, check=True)
    db.configure('[evidence]\nsigners = "signers"')
    signers = db.root / "signers"
    public = signing_key.with_suffix(".pub").read_text()
    signers.write_text(f"lab {public}")
    verify(db, machine, "--sign", signing_key)

    # On a busy machine the first look may come too late, so it gets longer each time.
    for seconds in (1, 4, 16):
        end = datetime.now(timezone.utc) + timedelta(seconds=seconds)
        signers.write_text(f'lab valid-before="{end:%Y%m%d%H%M%S}Z" {public}')
        if db.status()["state"] == "verified":
            break
    else:
        pytest.fail("it never counted")
    sleep(max((end - datetime.now(timezone.utc)).total_seconds(), 0) + 1.1)

    require_waiting(db, machine, "policy")


@pytest.mark.parametrize("id", ["1", "01", "0001", "0001_gate", "migrations/0001_gate.toml"])
def test_an_id_may_be_its_bare_number(db, id):
    db.migration("0011_other", op(solvers="B", when="n == 9"))
    planned = db("plan", id, "--json").json["dbs"][0]["migrations"]
    outcomes = db("apply", id, "--all", "--json", code=3).json["dbs"][0]["outcomes"]
    workspace = migrator.open_workspace(db.root)
    assert [each["id"] for each in planned + outcomes] == ["0001_gate"] * 2
    assert migrator.revert(workspace, migrator.Selection(all=True), id).id == "0001_gate"
    assert migrator.retune(workspace, ids=id).dbs == ()


def test_diff_takes_json_as_the_other_commands_do(db):
    assert db("diff", "--json").json == db("diff", "--format", "json").json
    assert "--format" in db.rejects("diff", "--json", "--format", "markdown")


@pytest.fixture
def user_dbs(db, tmp_path):
    folder = tmp_path / "user"
    folder.mkdir()
    for base in ("gfx942130", "gfx950100"):
        (folder / f"{base}.HIP.3_6_0.ufdb.txt").write_text(FIND)
    return folder


def test_a_selection_narrows_the_user_dbs_that_are_checked(db, user_dbs):
    result = db("check", "--user-db", user_dbs, "--arch", "gfx950", "--json", code=1).json
    assert [finding["db"] for finding in result["findings"]] == ["gfx950100"]
    assert "gfx950100" in db.rejects("check", "--user-db", user_dbs, "--arch", "gfx908")


def test_one_path_is_not_a_list_of_characters(db, user_dbs):
    workspace = migrator.open_workspace(db.root)
    for place in (user_dbs, str(user_dbs)):
        assert migrator.check(workspace, user_dbs=place).checked == 2


@pytest.mark.parametrize(
    ("arguments", "flag"),
    [
        (["check", "--user-db", ".", "--base", "HEAD"], "--base"),
        (["check", "--user-db", ".", "--staged"], "--staged"),
        (["verify", "--all", "--simulate", "--launcher", "srun"], "--launcher"),
        (["verify", "--all", "--simulate", "--emulator"], "--emulator"),
        (["verify", "--driver", "MIOpenDriver", "--full"], "--full"),
        (["verify", "--driver", "MIOpenDriver", "--kdb", "gfx942.kdb"], "--kdb"),
    ],
)
def test_a_flag_that_would_have_no_effect_is_refused(db, arguments, flag):
    assert flag in db.rejects(*arguments)


def test_a_selection_is_the_scope_of_a_scaffold(db):
    db.write(FIND, "", db="gfx950100")("new", "Only here", "--arch", "gfx950")
    assert db.status("0002")["state"] == "out-of-scope"
    assert db.status("0002", "gfx950100")["state"] == "clean"
