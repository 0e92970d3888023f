"""A mock GPU machine: `rocminfo`, a ROCm folder and a stand-in build.

Its receipts stay in temporary folders.
"""

import shlex
import sys
from ast import literal_eval
from pathlib import Path

from kit.stand_in import MARK

# Imported and not run as a script, so that its bytecode serves.
STAND_IN = f"""
import sys
sys.path.append({str(Path(__file__).parent)!r})
import stand_in
sys.exit(stand_in.main())
"""
# By DB: the arch, the physical CU count, and the count in StaticFDBSync's parameter.
DEVICES = {
    "gfx942130": ("gfx942", 304, 304),
    "gfx942e4": ("gfx942", 228, 228),
    "gfx950100": ("gfx950", 256, 256),
    "gfx120020": ("gfx1200", 32, 0),
    "gfx120140": ("gfx1201", 64, 32),
    "gfx1201_32": ("gfx1201", 64, 32),
    "gfx90878": ("gfx908", 120, 120),
    "gfx90a68": ("gfx90a", 104, 104),
    "gfx906_60": ("gfx906", 60, 60),
    "gfx1030_36": ("gfx1030", 72, 36),
}
ELEMENT_GATE = (
    "solver.endswith('GroupWrwXdlops') and max_elements > INT_MAX and 'Large_Tensor' not in config"
)
BYTE_GATE = "'Group' in solver and max_bytes > INT_MAX and 'Large_Tensor' not in config"
ASM_GATE = "solver.endswith('XdlopsNHWC') and max_bytes > INT_MAX"


def rocminfo(*gpus):
    """What `rocminfo` prints for a CPU and these GPUs, each an (arch, CU count, name)."""
    text = _agent(1, "CPU", "AMD EPYC", 96, "AMD EPYC")
    for number, (arch, cu, name) in enumerate(gpus, 2):
        text += _agent(number, "GPU", arch, cu, name)
    return text


def _agent(number, kind, arch, cu, name):
    return (
        "*******\n"
        f"Agent {number}   \n"
        "*******\n"
        f"  Name:   {arch}   \n"
        f"  Marketing Name:  {name}  \n"
        f"  Device Type:   {kind}  \n"
        f"  Compute Unit:   {cu}  \n"
        "  ISA Info:\n"
        f"      Name:  amdgcn--{arch}:xnack-\n"
    )


class MockMachine:
    """A folder of programs that play a GPU machine. It starts as the machine of gfx942130."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        stand_in = [sys.executable, "-S", "-c", STAND_IN, str(folder)]
        body = f'{MARK}\nexec {shlex.join(stand_in)} "$@"'
        self.gtest = self.script("miopen_gtest", body)
        self.driver = self.script("MIOpenDriver", body)
        self.become("gfx942130")

    def script(self, name, body):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return str(path)

    def prints(self, name, text):
        return self.script(name, f"printf '%s' {shlex.quote(text)}")

    def become(self, db, cu=None, name="Mock GPU"):
        arch, true_cu, parameter = DEVICES[db]
        self.prints("rocminfo", rocminfo((arch, cu or true_cu, name)))
        self._identity = {"db": db, "parameter": f'("{arch}", {parameter})'}
        return self.build()

    def build(self, rules=None, **settings):
        """By default, a build with the element-count gate."""
        if rules is None:
            rules = {8: ELEMENT_GATE}
        rules = {int(check): rule for check, rule in rules.items()}
        build = self._identity | {"rules": rules} | settings
        (self.folder / "build.txt").write_text(ascii(build))
        return self

    def install_rocm(self, version, compiler):
        (self.folder / ".info").mkdir(exist_ok=True)
        (self.folder / ".info" / "version").write_text(f"{version}\n")
        banner = f"AMD clang version {compiler} (roc-{version})\nTarget: x86_64\n"
        self.prints("llvm/bin/clang++", banner)

    @property
    def calls(self):
        """The arguments and environment of each run of the stand-in so far."""
        log = self.folder / "calls.txt"
        if not log.exists():
            return []
        return [literal_eval(row) for row in log.read_text().splitlines()]
