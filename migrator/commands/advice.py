"""The commands that messages recommend."""

RETRACT_COMMAND = "migrate retract RECEIPT --reason TEXT"


def verify_command(method: str) -> str:
    test = "--driver PATH/TO/MIOpenDriver" if method == "numerics" else "--gtest PATH/TO/miopen_gtest"
    return f"migrate verify {test}"


def on_dbs(verb: str, dbs: list[str]) -> str:
    return f"migrate {verb} " + ("--all" if len(dbs) > 3 else " ".join(f"--db {db}" for db in dbs))
