"""Versioned, hardware-verified migrations for MIOpen's system databases.

Each verb of the `migrate` command is one function here, beside the type of its result. These
names and `migrator.errors` are the public interface; every other module path is private. They load
on first use, so that start-up stays short.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from migrator.commands.adopt import Adoption, adopt
    from migrator.commands.apply import Application, apply
    from migrator.commands.check import Check, check
    from migrator.commands.diff import Diff, diff
    from migrator.commands.fleet import Fleet, fleet
    from migrator.commands.forecast import Forecast, forecast
    from migrator.commands.git_setup import GitSetup, git_setup
    from migrator.commands.history import History, history
    from migrator.commands.init import Initialised, init
    from migrator.commands.new import NewMigration, new
    from migrator.commands.plan import Plan, plan
    from migrator.commands.query import Answer, query
    from migrator.commands.retract import Retraction, retract
    from migrator.commands.retune import Retuning, retune
    from migrator.commands.revert import Reversion, revert
    from migrator.commands.status import Status, status
    from migrator.commands.verify import Verification, verify
    from migrator.commands.why import Explanation, why
    from migrator.errors import InputError, MigratorError, WriteError
    from migrator.sample.demo import Demo, demo
    from migrator.state.workspace import Progress, Selection, Workspace, open_workspace

__all__ = [
    "Adoption",
    "Answer",
    "Application",
    "Check",
    "Demo",
    "Diff",
    "Explanation",
    "Fleet",
    "Forecast",
    "GitSetup",
    "History",
    "Initialised",
    "InputError",
    "MigratorError",
    "NewMigration",
    "Plan",
    "Progress",
    "Retraction",
    "Retuning",
    "Reversion",
    "Selection",
    "Status",
    "Verification",
    "Workspace",
    "WriteError",
    "adopt",
    "apply",
    "check",
    "demo",
    "diff",
    "fleet",
    "forecast",
    "git_setup",
    "history",
    "init",
    "new",
    "open_workspace",
    "plan",
    "query",
    "retract",
    "retune",
    "revert",
    "status",
    "verify",
    "why",
]

_HOMES = {
    "commands.adopt": ["Adoption", "adopt"],
    "commands.apply": ["Application", "apply"],
    "commands.check": ["Check", "check"],
    "commands.diff": ["Diff", "diff"],
    "commands.fleet": ["Fleet", "fleet"],
    "commands.forecast": ["Forecast", "forecast"],
    "commands.git_setup": ["GitSetup", "git_setup"],
    "commands.history": ["History", "history"],
    "commands.init": ["Initialised", "init"],
    "commands.new": ["NewMigration", "new"],
    "commands.plan": ["Plan", "plan"],
    "commands.query": ["Answer", "query"],
    "commands.retract": ["Retraction", "retract"],
    "commands.retune": ["Retuning", "retune"],
    "commands.revert": ["Reversion", "revert"],
    "commands.status": ["Status", "status"],
    "commands.verify": ["Verification", "verify"],
    "commands.why": ["Explanation", "why"],
    "errors": ["InputError", "MigratorError", "WriteError"],
    "sample.demo": ["Demo", "demo"],
    "state.workspace": ["Progress", "Selection", "Workspace", "open_workspace"],
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"migrator.{module}"), name)
    raise AttributeError(f"module 'migrator' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
