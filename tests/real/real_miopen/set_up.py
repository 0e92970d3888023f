#!/usr/bin/env python3
"""Unpack two of Debian's MIOpens into a folder, which is build/real-miopen by default.

For `verify` there is sid's, with stubs in place of the GPU's libraries. For `forecast` there is the
newest, with the real ones and its own DBs. Nothing is installed.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent
DEFAULT_FOLDER = HERE.parents[2] / "build" / "real-miopen"
PROGRAMS = ("miopen_gtest", "MIOpenDriver")
LIBRARIES = "debian/usr/lib/x86_64-linux-gnu"
KEYRING = "usr/share/keyrings/debian-archive-keyring.gpg"
MARKER = ".real-miopen"
DEVICE = HERE.parents[2] / "migrator/forecasting/device.c"

# Each stubbed library, and how the names of its functions start.
STUBS = {"amdhip64": ("hip", "__hip"), "rocblas": ("rocblas_",), "rocrand": ("rocrand_",)}
HEADER_PACKAGES = ("libamdhip64-dev", "librocblas-dev")
# Stubbed, or of use only to a kernel compiler.
UNWANTED_PACKAGES = ("libamdhip64", "librocblas", "librocrand", "libhiprtc-builtins", "libclang")


class SetUpError(Exception):
    """A step failed. The message says which, and what to do."""


def run(*command: str | Path, cwd: Path | None = None) -> str:
    environment = {**os.environ, "LC_ALL": "C"}
    try:
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    except FileNotFoundError as error:
        raise SetUpError(f"{command[0]} is missing. This needs Debian, with g++.") from error
    if done.returncode:
        words = " ".join(map(str, command))
        raise SetUpError(f"`{words}` failed:\n{done.stdout}{done.stderr}")
    return done.stdout


class Suite:
    """One suite of a Debian mirror, with apt state of its own."""

    def __init__(self, folder: Path, mirror: str, name: str, keyring: Path) -> None:
        self.folder = folder
        self.config = folder / "apt.conf"
        (folder / "lists" / "partial").mkdir(parents=True)
        (folder / "empty").mkdir()
        (folder / "archives" / "partial").mkdir(parents=True)
        self.source = f"deb [arch=amd64 signed-by={keyring}] {mirror} {{}} main\n"
        (folder / "sources.list").write_text(self.source.format(name))
        self.config.write_text(f"""
            Dir::Etc::sourcelist "{folder}/sources.list";
            Dir::Etc::sourceparts "{folder}/empty";
            Dir::Etc::preferencesparts "{folder}/empty";
            Dir::State::lists "{folder}/lists";
            Dir::State::status "/dev/null";
            Dir::Cache "{folder}";
            Dir::Cache::archives "{folder}/archives";
            Dir::Cache::pkgcache "packages.bin";
            APT::Default-Release "";
            Acquire::Languages "none";
            Acquire::GzipIndexes "false";
            #clear APT::Update;
        """)
        self.apt("get", "update", "--error-on=any")

    def apt(self, tool: str, *arguments: str) -> str:
        return run(f"apt-{tool}", "-c", self.config, *arguments, cwd=self.folder)

    def libraries_needed_by(self, package: str) -> set[str]:
        """The package and the library packages that it needs, however indirectly."""
        found = {package}
        waiting = [package]
        while waiting:
            listing = self.apt("cache", "depends", "--important", waiting.pop())
            for name in re.findall(r"Depends: ((?:lib|zlib)\S+)", listing):
                if name not in found and not name.startswith(UNWANTED_PACKAGES):
                    found.add(name)
                    waiting.append(name)
        return found

    def unpack(self, packages: list[str], target: Path) -> None:
        self.apt("get", "download", *packages)
        for archive in sorted(self.folder.glob("*.deb")):
            run("dpkg-deb", "--extract", archive, target)


def open_sid(scratch: Path) -> Suite:
    """Sid, on the mirror that this machine uses."""
    fields = "$(REPO_URI) $(CODENAME)"
    sources = run("apt-get", "indextargets", "--format", fields, "Label: Debian").split()
    if not sources:
        raise SetUpError("apt knows no Debian mirror. On Debian, run `apt-get update` first.")
    mirror, release = sources[:2]
    try:
        return Suite(scratch / "sid", mirror, "sid", Path("/", KEYRING))
    except SetUpError as error:
        if not re.search(r"NO_PUBKEY|Missing key|EXPKEYSIG", str(error)):
            raise
    # Sid's keys are newer than the machine's. Its own release has them, under a key that it knows.
    own_release = Suite(scratch / "own", mirror, release, Path("/", KEYRING))
    own_release.unpack(["debian-archive-keyring"], scratch / "keys")
    return Suite(scratch / "sid-again", mirror, "sid", scratch / "keys" / KEYRING)


def tests_package(suite: Suite) -> str:
    names = suite.apt("cache", "pkgnames", "libmiopen").split()
    candidates = [name for name in names if name.endswith("-tests")]
    if not candidates:
        raise SetUpError("Debian has no libmiopen*-tests package. Look for its new name.")
    return max(candidates)


def name_and_version(folder: Path, package: str) -> str:
    (archive,) = folder.glob(f"{package}_*.deb")
    return run("dpkg-deb", "--show", "--showformat=${Package} ${Version}", archive)


def fetch(sid: Suite, target: Path) -> str:
    """Unpack MIOpen's tests with what they load. Returns the package's name and version."""
    tests = tests_package(sid)
    sid.unpack([*sorted(sid.libraries_needed_by(tests)), *HEADER_PACKAGES], target)
    return name_and_version(sid.folder, tests)


def fetch_newest(sid: Suite, target: Path) -> str:
    """Experimental's tests with all that they depend on, or sid's if it has none."""
    with (sid.folder / "sources.list").open("a") as sources:
        sources.write(sid.source.format("experimental"))
    sid.apt("get", "update", "--error-on=any")
    tests = tests_package(sid)
    suite = "experimental" if " experimental/" in sid.apt("cache", "madison", tests) else "sid"
    sid.apt(
        "get", "install", "-y", "--download-only", "--no-install-recommends", "-t", suite, tests
    )
    archives = sid.folder / "archives"
    for archive in sorted(archives.glob("*.deb")):
        run("dpkg-deb", "--extract", archive, target)
    return f"{name_and_version(archives, tests)} from {suite}"


def imported_symbols(binaries: list[Path], prefixes: tuple[str, ...]) -> dict[str, str]:
    """Each such function that the binaries import, with its symbol version or an empty one."""
    listing = run("nm", "--dynamic", "--undefined-only", "--format=just-symbols", *binaries)
    symbols = {}
    for symbol in listing.split():
        name, _, version = symbol.partition("@")
        if name.startswith(prefixes):
            symbols[name] = version
    return symbols


def version_script(symbols: dict[str, str]) -> str:
    names_by_version = defaultdict(list)
    for name, version in symbols.items():
        names_by_version[version].append(name)
    blocks = []
    for version, names in names_by_version.items():
        blocks.append(f"{version} {{ global: {'; '.join(names)}; }};\n")
    return "".join(blocks)


def build_stub(stub: str, binaries: list[Path], folder: Path, scratch: Path) -> None:
    """Build a library with every function imported from it. One with no source returns 0."""
    needed = re.search(rf"\[(lib{stub}\.so\S*)\]", run("readelf", "--dynamic", *binaries))
    if not needed:
        return
    soname = needed[1]
    symbols = imported_symbols(binaries, STUBS[stub])
    defaults = scratch / f"{stub}_defaults.cpp"
    with defaults.open("w") as source:
        for name in symbols:
            source.write(f'extern "C" [[gnu::weak]] int {name}() {{ return 0; }}\n')
    versions = scratch / f"{stub}.map"
    versions.write_text(version_script(symbols))
    options = [
        *("-std=c++17", "-O2", "-shared", "-fPIC", "-D__HIP_PLATFORM_AMD__"),
        *("-idirafter", f"{folder}/debian/usr/include"),
        f"-Wl,-soname,{soname},--version-script,{versions}",
    ]
    sources = [defaults, *(HERE / "stubs").glob(f"{stub}.cpp")]
    if stub == "amdhip64":
        sources.append(scratch / "device.o")
        run("cc", "-c", "-fPIC", DEVICE, "-o", sources[-1])
    run("g++", *options, *sources, "-o", folder / "stubs" / soname)


def start_afresh(folder: Path) -> None:
    if (folder / MARKER).exists():
        shutil.rmtree(folder)
    elif folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise SetUpError(f"{folder} holds something else. Name a new or empty folder.")
    (folder / "stubs").mkdir(parents=True)
    (folder / MARKER).touch()


def set_up(folder: Path, scratch: Path) -> str:
    start_afresh(folder)
    sid = open_sid(scratch)
    packages = [fetch(sid, folder / "debian"), fetch_newest(sid, folder / "newest")]

    binaries = [next((folder / LIBRARIES).glob("libMIOpen.so.*"))]
    for name in PROGRAMS:
        program = next((folder / "debian").rglob(name))
        (folder / name).symlink_to(program.relative_to(folder))
        binaries.append(program)
    for stub in STUBS:
        build_stub(stub, binaries, folder, scratch)

    shutil.copytree(HERE / "bin", folder / "bin")
    shutil.copy(HERE / "launch", folder)
    shutil.copy(HERE / "gtest", folder)
    run(folder / "launch", folder / "miopen_gtest", "--gtest_list_tests", cwd=scratch)
    # Written last: the tests take it to mean that the folder is ready.
    (folder / "package.txt").write_text("".join(f"{package}\n" for package in packages))
    return " and ".join(packages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=DEFAULT_FOLDER)
    folder = parser.parse_args().folder.resolve()
    with TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)  # Under root, apt downloads as another user.
        try:
            packages = set_up(folder, Path(scratch))
        except SetUpError as error:
            sys.exit(f"error: {error}")
    print(f"{packages} are ready in {folder}")


if __name__ == "__main__":
    main()
