"""Versioned, hardware-verified migrations for MIOpen's system databases.

Each verb of the `migrate` command is one function here, beside the types of its result. These
names and `migrator.errors` are the public interface; every other module path is private. They load
on first use, so that start-up stays short.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from migrator.checks.finding import Finding
    from migrator.commands.adopt import AdoptedDb, Adoption, adopt
    from migrator.commands.apply import Application, apply
    from migrator.commands.check import Check, check
    from migrator.commands.diff import Diff, MigrationNote, TroubledDb, WaitingDb, diff
    from migrator.commands.fleet import Fleet, Job, fleet
    from migrator.commands.git_setup import GitSetup, git_setup
    from migrator.commands.history import DbHistory, History, PastRun, history
    from migrator.commands.init import Initialised, init
    from migrator.commands.new import NewMigration, new
    from migrator.commands.plan import Plan, plan
    from migrator.commands.query import Answer, query
    from migrator.commands.retract import Retraction, retract
    from migrator.commands.retune import RetuneDb, Retuning, Shape, retune
    from migrator.commands.revert import Reversion, RevertedDb, revert
    from migrator.commands.status import Status, status
    from migrator.commands.verify import Verification, verify
    from migrator.commands.why import Explanation, why
    from migrator.drafting.scope import DraftedRule
    from migrator.engine.application import AppliedDb, Outcome
    from migrator.engine.status import DbStatus, DisagreeingRuns, LastTest, MigrationStatus
    from migrator.engine.verify import Confirmation, IssuedReceipt, VerifiedDb
    from migrator.errors import InputError, MigratorError, WriteError
    from migrator.planning.plan import KeptEntry
    from migrator.planning.thresholds import NearThreshold
    from migrator.review.delta import (
        Cause,
        CitedReceipt,
        Counts,
        DbDelta,
        EntryDelta,
        FileDelta,
        Renaming,
    )
    from migrator.review.key_history import HeldEntry, KeyStory, PastChange
    from migrator.review.preview import DbPlan, PlannedMigration
    from migrator.review.query import DbAnswer, Group, MatchedEntry
    from migrator.review.winners import LostWinner, WonBack
    from migrator.sample.demo import Demo, Scene, demo
    from migrator.state.events import Citation, Event
    from migrator.state.policy import Policy
    from migrator.state.workspace import Progress, Selection, Workspace, open_workspace

__all__ = [
    "AdoptedDb",
    "Adoption",
    "Answer",
    "Application",
    "AppliedDb",
    "Cause",
    "Check",
    "Citation",
    "CitedReceipt",
    "Confirmation",
    "Counts",
    "DbAnswer",
    "DbDelta",
    "DbHistory",
    "DbPlan",
    "DbStatus",
    "Demo",
    "Diff",
    "DisagreeingRuns",
    "DraftedRule",
    "EntryDelta",
    "Event",
    "Explanation",
    "FileDelta",
    "Finding",
    "Fleet",
    "GitSetup",
    "Group",
    "HeldEntry",
    "History",
    "Initialised",
    "InputError",
    "IssuedReceipt",
    "Job",
    "KeptEntry",
    "KeyStory",
    "LastTest",
    "LostWinner",
    "MatchedEntry",
    "MigrationNote",
    "MigrationStatus",
    "MigratorError",
    "NearThreshold",
    "NewMigration",
    "Outcome",
    "PastChange",
    "PastRun",
    "Plan",
    "PlannedMigration",
    "Policy",
    "Progress",
    "Renaming",
    "Retraction",
    "RetuneDb",
    "Retuning",
    "Reversion",
    "RevertedDb",
    "Scene",
    "Selection",
    "Shape",
    "Status",
    "TroubledDb",
    "Verification",
    "VerifiedDb",
    "WaitingDb",
    "WonBack",
    "Workspace",
    "WriteError",
    "adopt",
    "apply",
    "check",
    "demo",
    "diff",
    "fleet",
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
    "commands.adopt": ["AdoptedDb", "Adoption", "adopt"],
    "commands.apply": ["Application", "apply"],
    "commands.check": ["Check", "check"],
    "commands.diff": ["Diff", "MigrationNote", "TroubledDb", "WaitingDb", "diff"],
    "commands.fleet": ["Fleet", "Job", "fleet"],
    "commands.git_setup": ["GitSetup", "git_setup"],
    "commands.history": ["DbHistory", "History", "PastRun", "history"],
    "commands.init": ["Initialised", "init"],
    "commands.new": ["NewMigration", "new"],
    "commands.plan": ["Plan", "plan"],
    "commands.query": ["Answer", "query"],
    "commands.retract": ["Retraction", "retract"],
    "commands.retune": ["RetuneDb", "Retuning", "Shape", "retune"],
    "commands.revert": ["Reversion", "RevertedDb", "revert"],
    "commands.status": ["Status", "status"],
    "commands.verify": ["Verification", "verify"],
    "commands.why": ["Explanation", "why"],
    "engine.application": ["AppliedDb", "Outcome"],
    "checks.finding": ["Finding"],
    "drafting.scope": ["DraftedRule"],
    "review.key_history": ["HeldEntry", "KeyStory", "PastChange"],
    "review.preview": ["DbPlan", "PlannedMigration"],
    "review.query": ["DbAnswer", "Group", "MatchedEntry"],
    "engine.status": ["DbStatus", "DisagreeingRuns", "LastTest", "MigrationStatus"],
    "review.delta": [
        "Cause",
        "CitedReceipt",
        "Counts",
        "DbDelta",
        "EntryDelta",
        "FileDelta",
        "Renaming",
    ],
    "engine.verify": ["Confirmation", "IssuedReceipt", "VerifiedDb"],
    "review.winners": ["LostWinner", "WonBack"],
    "errors": ["InputError", "MigratorError", "WriteError"],
    "planning.plan": ["KeptEntry"],
    "planning.thresholds": ["NearThreshold"],
    "sample.demo": ["Demo", "Scene", "demo"],
    "state.events": ["Citation", "Event"],
    "state.policy": ["Policy"],
    "state.workspace": ["Progress", "Selection", "Workspace", "open_workspace"],
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"migrator.{module}"), name)
    raise AttributeError(f"module 'migrator' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
