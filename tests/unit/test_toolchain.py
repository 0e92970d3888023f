"""The build under test. These synthetic builds are really linked, and read by the real `ldd`."""

import bz2
import hashlib
import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from kit.needs import tool
from migrator.errors import InputError
from migrator.evidence.host.build import find_kernel_db, find_toolchain, require_kernel_db
from migrator.evidence.host.machine import Machine
from migrator.state.policy import Policy

pytestmark = pytest.mark.slow

CK = "libMIOpenCKGroupedConv_gfx942.so"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
DVC_POINTER = b"outs:\n- md5: 00\n  path: gfx942.kdb.bz2\n"


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def link(path, *libraries, source=""):
    """A library or program that finds its libraries relative to itself, as ROCm's do."""
    path.parent.mkdir(parents=True, exist_ok=True)
    command = [tool("cc"), "-o", path, "-Wl,--no-as-needed,--enable-new-dtags", *libraries]
    for library in libraries:
        command.append(f"-Wl,-rpath,$ORIGIN/{os.path.relpath(library.parent, path.parent)}")
    if ".so" in path.name:
        command += ["-shared", "-fPIC", f"-Wl,-soname,{path.name}"]
    source += f'const char *origin = "{path}"; int main(void) {{ return 0; }}'
    subprocess.run([*command, "-xc", "-"], input=source, text=True, check=True)
    return path


def compiler(path, major):
    write(path, f"#!/bin/sh\necho 'AMD clang version {major}.0.0git'\n".encode()).chmod(0o755)


def rocm(prefix, version, clang):
    """A ROCm without MIOpen. Returns its HIP library."""
    write(prefix / ".info/version", f"{version}\n".encode())
    fields = f"HIP_VERSION_MAJOR={version.split('.')[0]}\nHIP_VERSION_MINOR=0\n"
    fields += "HIP_VERSION_PATCH=5\nHIP_VERSION_GITHASH=abc\n"
    write(prefix / "share/hip/version", fields.encode())
    compiler(prefix / "bin/amdclang++", clang)
    return link(prefix / "lib/libamdhip64.so.7")


def miopen(prefix, *libraries, source=""):
    """MIOpen's library and its test. Returns the test."""
    library = link(prefix / "lib/libMIOpen.so.1", *libraries, source=source)
    return link(prefix / "bin/miopen_gtest", library)


def kernel_db(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE kern_db (id INTEGER PRIMARY KEY)")
    return path


def versions(toolchain):
    return toolchain.get("rocm"), toolchain.get("hip"), toolchain.get("compiler")


@pytest.fixture(params=[None, "env"], ids=["here", "through a launcher"])
def launcher(request):
    return request.param


@pytest.fixture
def toolchain_of(launcher):
    return lambda program: find_toolchain(Machine(launcher), str(program), "gfx942")


@pytest.fixture
def host_rocm(tmp_path, monkeypatch):
    """ROCm 10.1 with clang 22, to which everything in the environment points."""
    prefix = tmp_path / "opt/rocm"
    rocm(prefix, "10.1.0", clang=22)
    write(prefix / "lib" / CK, b"the host's")
    kernel_db(prefix / "share/miopen/db/gfx942.kdb")
    monkeypatch.setenv("PATH", f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("ROCM_PATH", str(prefix))
    monkeypatch.setenv("HIP_PATH", str(prefix))
    return prefix


@pytest.fixture
def artifact(tmp_path, host_rocm):
    """A download with a ROCm of its own: 7.2, with clang 21."""
    prefix = tmp_path / "an artifact"
    miopen(prefix, rocm(prefix, "7.2.0", clang=21))
    return prefix


def test_a_clang_21_artifact_on_a_clang_22_host_is_21(artifact, toolchain_of):
    write(artifact / "lib" / CK, b"the artifact's")
    toolchain = toolchain_of(artifact / "bin/miopen_gtest")
    assert toolchain == {
        "rocm": "7.2.0",
        "hip": "7.0.5-abc",
        "compiler": "AMD clang version 21.0.0git",
        "test_binary": digest(artifact / "bin/miopen_gtest"),
        "miopen_library": digest(artifact / "lib/libMIOpen.so.1"),
        "ck_library": digest(artifact / "lib" / CK),
    }
    assert "22.*" in Policy(toolchain={"compiler": "22.*"}).broken_pin(toolchain)
    assert Policy(toolchain={"compiler": "21.*", "rocm": "7.2.*"}).broken_pin(toolchain) is None


def test_a_link_to_the_program_leads_to_its_build(artifact, host_rocm, toolchain_of):
    program = artifact / "bin/miopen_gtest"
    (host_rocm / "bin/linked").symlink_to(program)
    assert toolchain_of(host_rocm / "bin/linked") == toolchain_of(program)


def test_what_an_artifact_lacks_is_not_taken_from_the_host(tmp_path, host_rocm, toolchain_of):
    program = miopen(tmp_path / "artifact", host_rocm / "lib/libamdhip64.so.7")
    write(tmp_path / "artifact/core/.info/version", b"7.14.0\n")
    toolchain = toolchain_of(program)
    assert versions(toolchain) == ("7.14.0", "10.0.5-abc", None)
    assert "ck_library" not in toolchain


def test_a_build_tree_has_the_rocm_that_it_links(tmp_path, host_rocm, toolchain_of):
    program = miopen(tmp_path / "build", rocm(tmp_path / "older", "6.4.3", clang=19))
    assert versions(toolchain_of(program)) == ("6.4.3", "6.0.5-abc", "AMD clang version 19.0.0git")


def test_the_compiler_that_signed_the_library_comes_first(tmp_path, host_rocm, toolchain_of):
    tool("readelf")
    signature = r'__asm__(".ident \"AMD clang version 21.0.0git (roc-7.2)\"");'
    program = miopen(tmp_path / "build", host_rocm / "lib/libamdhip64.so.7", source=signature)
    assert toolchain_of(program)["compiler"] == "AMD clang version 21.0.0git (roc-7.2)"


def test_a_distributions_build_is_not_the_rocm_beside_it(tmp_path, host_rocm, toolchain_of):
    usr = tmp_path / "usr"
    library = link(usr / "lib/x86_64-linux-gnu/libMIOpen.so.1")
    program = link(usr / "libexec/rocm/tests/miopen_gtest", library)
    fields = b"HIP_VERSION_MAJOR=6\nHIP_VERSION_MINOR=4\nHIP_VERSION_PATCH=1\n"
    write(usr / "share/hip/version", fields + b"HIP_VERSION_GITHASH=\n")
    (usr / "bin").mkdir()
    (usr / "bin/amdclang++").symlink_to(host_rocm / "bin/amdclang++")
    assert versions(toolchain_of(program)) == (None, "6.4.1", None)


@pytest.mark.parametrize("variable", ["LD_LIBRARY_PATH", "LD_PRELOAD"])
def test_the_loaded_library_counts(artifact, host_rocm, toolchain_of, monkeypatch, variable):
    library = link(host_rocm / "lib/libMIOpen.so.1", host_rocm / "lib/libamdhip64.so.7")
    values = {"LD_LIBRARY_PATH": library.parent, "LD_PRELOAD": library}
    monkeypatch.setenv(variable, str(values[variable]))
    toolchain = toolchain_of(artifact / "bin/miopen_gtest")
    assert versions(toolchain) == ("10.1.0", "10.0.5-abc", "AMD clang version 22.0.0git")
    assert toolchain["miopen_library"] == digest(library)


def test_the_private_library_has_the_solvers(tmp_path, toolchain_of):
    private = link(tmp_path / "build/lib/libMIOpen_private.so.1")
    assert toolchain_of(miopen(tmp_path / "build", private))["miopen_library"] == digest(private)


def test_the_ck_library_is_looked_for_as_miopen_does(tmp_path, toolchain_of, monkeypatch):
    program = miopen(tmp_path / "build")
    monkeypatch.setenv("MIOPEN_CK_LIB_PATH", str(tmp_path / "named"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "searched"))
    for folder in ("searched", "build/lib", "named"):
        library = write(tmp_path / folder / CK, folder.encode())
        assert toolchain_of(program)["ck_library"] == digest(library)


def test_dlls_beside_the_program_come_before_the_path(tmp_path, toolchain_of, monkeypatch):
    program = write(tmp_path / "build/bin/miopen_gtest.exe", b"MZ")
    monkeypatch.setenv("PATH", f"{tmp_path / 'sdk/bin'}{os.pathsep}{os.environ['PATH']}")
    for folder in (tmp_path / "sdk/bin", program.parent):
        library = write(folder / "MIOpen.dll", bytes(folder))
        ck = write(folder / "MIOpenCKGroupedConv_gfx942.dll", bytes(folder) + b" CK")
        toolchain = toolchain_of(program)
        assert toolchain["miopen_library"] == digest(library)
        assert toolchain["ck_library"] == digest(ck)


def test_a_script_has_only_what_lies_beside_it(machine, host_rocm, toolchain_of):
    assert toolchain_of(machine.gtest) == {"test_binary": digest(Path(machine.gtest))}
    for major in (22, 23):
        compiler(machine.folder / "amdclang++", major)
        assert toolchain_of(machine.gtest)["compiler"] == f"AMD clang version {major}.0.0git"


def test_a_launcher_is_used_only_a_few_times(artifact, machine, tmp_path):
    steps = tmp_path / "steps"
    host = Machine(machine.script("srun", f'echo step >> {steps}; echo banner; exec "$@"'))
    program = str(artifact / "bin/miopen_gtest")
    assert find_toolchain(host, program, "gfx942")["rocm"] == "7.2.0"
    assert find_kernel_db(host, program, "gfx942") is None
    assert len(steps.read_text().split()) <= 9


def test_the_kernel_db_is_the_builds_own(tmp_path, host_rocm, launcher, monkeypatch):
    program = str(miopen(tmp_path / "build", host_rocm / "lib/libamdhip64.so.7"))
    monkeypatch.setenv("MIOPEN_SYSTEM_DB_PATH", str(tmp_path / "named"))
    assert find_kernel_db(Machine(launcher), program, "gfx942") is None
    for folder in ("build/share/miopen/db", "named"):
        path = kernel_db(tmp_path / folder / "gfx942.kdb")
        assert find_kernel_db(Machine(launcher), program, "gfx942") == str(path)
    assert find_kernel_db(Machine(launcher), program, "gfx950") is None


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (LFS_POINTER, "Git LFS pointer"),
        (DVC_POINTER, "DVC pointer"),
        (bz2.compress(b"SQLite format 3\0"), "bzip2 archive"),
        (b"", "not a SQLite file"),
        (b"\xff\xfe\0text", "not a SQLite file"),
    ],
    ids=["lfs", "dvc", "bzip2", "empty", "other"],
)
def test_what_miopen_cannot_open_is_no_kernel_db(machine, launcher, data, problem):
    path = write(machine.folder / "share/miopen/db/gfx942.kdb", data)
    assert find_kernel_db(Machine(launcher), machine.gtest, "gfx942") is None
    with pytest.raises(InputError, match=problem):
        require_kernel_db(Machine(launcher), path)


@pytest.mark.parametrize("name", ["nowhere.kdb", "."])
def test_a_named_kernel_db_must_be_a_file(tmp_path, launcher, name):
    with pytest.raises(InputError, match="no such file"):
        require_kernel_db(Machine(launcher), tmp_path / name)


def test_the_advice_for_an_archive_works(tmp_path, launcher, monkeypatch):
    tool("bzip2")
    monkeypatch.chdir(tmp_path)
    with bz2.open("the gfx942.kdb.bz2", "wb") as archive:
        archive.write(kernel_db(tmp_path / "source.kdb").read_bytes())
    with pytest.raises(InputError) as error:
        require_kernel_db(Machine(launcher), "the gfx942.kdb.bz2")
    subprocess.run(error.value.next_step.split("`")[1], shell=True, check=True)
    assert "--kdb unpacked.kdb" in error.value.next_step
    assert require_kernel_db(Machine(launcher), "unpacked.kdb") == str(tmp_path / "unpacked.kdb")
