"""Synthetic StaticFDBSync logs."""

from kit import reference

_NOT_APPLICABLE = "[1] Solver is not applicable fdb-key:{key} Solver: {solver}"
_INVALID_CONFIG = (
    "[1] Invalid perf config found fdb-key:{key}, Solver: {solver}:{config} pdb-select-query: "
)


def write_log(project, rule):
    """The entries fail for which a Python expression holds. Returns the log's path."""
    rows = [f'FDB: "/db/{project.db}.HIP.fdb.txt"']
    for entry in reference.entries(*project.texts(), reference.solvers_for(rule)):
        if reference.evaluate(rule, entry):
            message = _INVALID_CONFIG if entry["config"] else _NOT_APPLICABLE
            rows.append(message.format(**entry))
    path = project.root.with_name("nightly.log")
    path.write_text("\n".join(rows))
    return path
