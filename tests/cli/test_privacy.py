"""Receipts are public: they hold what the test said, and nothing of who ran it, where or how."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from kit.project import find_line, key, op
from migrator.dbfiles.names import parse_db_name
from migrator.evidence.host.machine import Machine
from migrator.evidence.privacy import Redactor

TALKATIVE = """
set -x
echo "LAUNCHER before: $*"
shift 4
if [ "$2" != -c ]; then
    for n in $(seq 20); do echo LAUNCHER during; sleep 0.01; done &
fi
"$@"
status=$?
wait
echo LAUNCHER after
exit $status
"""
ARGUMENTS = "--password pw1 -e HF_TOKEN=hf_abc"


def stored(project):
    """The text of every file of the state."""
    texts = []
    for path in filter(Path.is_file, project.state("**/*")):
        data = path.read_bytes()
        texts.append(gzip.decompress(data) if path.suffix == ".gz" else data)
    return b"\n".join(texts).decode()


def talkative(machine):
    return f"{machine.script('on-gpu7', TALKATIVE)} {ARGUMENTS}"


def test_nothing_of_a_launcher_is_stored(gated, machine, tmp_path):
    gated.verify(machine, "--launcher", talkative(machine))
    text = stored(gated)
    assert "Invalid perf config" in text
    for private in ("LAUNCHER", "pw1", "hf_abc", "HF_TOKEN", "on-gpu7", "migrate-verify-"):
        assert private not in text
    assert str(tmp_path) not in text
    gated("apply", "--all")
    clone = shutil.copytree(gated.root, tmp_path / "clone")
    gated("check", "--strict", "-C", clone)


def test_nothing_of_a_launcher_is_in_the_drivers_logs(project, machine):
    project.write(find_line(key(1), A=1, B=2))
    project.migration("0001_a", 'evidence = "numerics"', op(solvers="A"))
    machine.build(verdicts={"A": ["wrong"]})
    project("verify", "--driver", machine.driver, "--launcher", talkative(machine))
    assert "FAILED" in stored(project)
    assert "LAUNCHER" not in stored(project)
    project("apply", "--all")


@pytest.mark.parametrize("flags", [[], ["--launcher", "env PASSWORD=swordfish-42"]])
def test_what_the_test_says_of_its_surroundings_is_blanked(
    gated, machine, tmp_path, monkeypatch, flags
):
    home = tmp_path / 'Jö "Doe"'
    (home / "scratch").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("CACHE_KEY", "gfx942130")
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2hunter2")
    monkeypatch.setenv("DB_PASSWORD", "s3cr3t")
    machine.prints("uname", "node17.corp.example")
    machine.prints("id", "jdoe")
    machine.install_rocm("10.1.0", "22 (https://bot:pw1@git.corp/llvm) jdoe")
    machine.build(
        print=f"jdoe on node17, at {home}/a and /proj/stealth/b.cpp: hunter2hunter2 s3cr3t"
    )

    gated.verify(machine, "--scratch", home / "scratch", *flags)

    text = stored(gated)
    for private in ("jdoe", "node17", "corp", "Doe", "stealth", "hunter2", "swordfish", "pw1"):
        assert private not in text
    assert "s3cr3t" not in text
    assert gated("history", "--json").json["dbs"][0]["receipts"][0]["host"] == ""
    gated("apply", "--all")
    gated("check", "--strict")


@pytest.mark.parametrize(
    "name", ["failure", "name", "perf", "key", "gfx942", "fdb", "1", "n", "NCHW", "FP16", "1024"]
)
def test_a_name_that_the_test_uses_too_changes_no_verdict(gated, machine, monkeypatch, name):
    monkeypatch.setenv("USER", name)
    monkeypatch.setenv("CACHE_KEY", name)
    gated.verify(machine)
    assert gated.status()["state"] == "verified"


def test_a_report_is_blanked_and_stays_json(monkeypatch):
    monkeypatch.setenv("USER", "jdoe")
    message = (
        '/src/stealth/db_sync.cpp:862\njdoe\n"job7:/src/stealth/db.cpp:12: No /s/before/a.txt"\n'
        "job7:./db.cpp:12: Smoke/CPU_DBSync_NONE.StaticFDBSync/0"
    )
    report = json.dumps(message).replace("/", r"\/").encode()
    redactor = Redactor(Machine(), parse_db_name("gfx942130"))
    assert json.loads(redactor.redact(report, {"/s/before": "<staged>"})) == (
        '/.../db_sync.cpp:862\n[redacted]\n"[redacted]:/.../db.cpp:12: No <staged>/a.txt"\n'
        "[redacted]:./db.cpp:12: Smoke/CPU_DBSync_NONE.StaticFDBSync/0"
    )


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("echo out of QUOTA >&2; exit 1", 2),
        ("echo out of QUOTA; exit 1", 2),
        ('[ $2 = -c ] && exec "$@"; echo out of QUOTA >&2; exit 1', 1),
        ('[ $2 = -c ] && exec "$@"; "$@"; echo out of QUOTA; exit 143', 1),
    ],
    ids=["at once", "on standard output", "before the test", "after the test"],
)
def test_a_launchers_failure_is_shown_and_not_stored(gated, machine, body, code):
    assert "QUOTA" in gated.verify(machine, "--launcher", machine.script("l", body), code=code).err
    assert "QUOTA" not in stored(gated)
    assert gated.refusal_kind() == ("bad-run" if code == 1 else "no-evidence")


@pytest.mark.parametrize("sign", ["from the launcher", "in a path"])
def test_a_sign_of_the_emulator_counts_though_it_is_not_stored(gated, machine, sign):
    launcher = machine.script("l", 'exec "$@"')
    if sign == "in a path":
        machine.build(print="loaded /opt/rocjitsu/lib/libkmd.so")
    else:
        machine.script("l", 'echo rocjitsu 1.0 >&2; exec "$@"')
    (db,) = gated.verify(machine, "--launcher", launcher, "--json").json["dbs"]
    assert db["receipts"][0]["class"] == "emulator"
    assert gated.refusal_kind() == "policy"
