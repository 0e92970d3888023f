"""The commands that messages recommend."""


def verify_command(method: str) -> str:
    return (
        "migrate verify --driver PATH/TO/MIOpenDriver"
        if method == "numerics"
        else "migrate verify --gtest PATH/TO/miopen_gtest"
    )


def on_dbs(verb: str, dbs: list[str]) -> str:
    return f"migrate {verb} " + ("--all" if len(dbs) > 3 else " ".join(f"--db {db}" for db in dbs))


RETRACT_COMMAND = "migrate retract RECEIPT --reason TEXT"
