import pytest


def test_a_pin_refuses_the_wrong_or_an_unknown_toolchain(gated, machine):
    gated.configure('[evidence]\ntoolchain = { rocm = "10.1.*", compiler = "22.*" }')
    gated.verify(machine)
    assert "its rocm is unknown, but the policy pins 10.1.*" in gated.status()["reason"]
    machine.install_rocm("10.1.0", "21.0.0git")
    gated.verify(machine)
    assert "its compiler is AMD clang version 21.0.0git" in gated.refusal()
    machine.install_rocm("10.1.0", "22.0.0git")
    gated.land(machine)


@pytest.mark.parametrize("launcher", [[], ["--launcher", "env"]])
def test_the_libraries_in_use_are_recorded(gated, machine, launcher):
    miopen = machine.prints("lib/libMIOpen.so.1", "")
    machine.prints("lib/libMIOpenCKGroupedConv_gfx942.so", "ck")
    machine.prints("ldd", f"\tlibMIOpen.so.1 => {miopen} (0x00007f)\n")
    gated.verify(machine, *launcher)
    toolchain = gated("history", "--json").json["dbs"][0]["receipts"][0]["toolchain"]
    assert len({toolchain[part] for part in ("test_binary", "miopen_library", "ck_library")}) == 3
