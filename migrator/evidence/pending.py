"""The work that one verification is to confirm."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping

from migrator.dbfiles.database import Database
from migrator.evidence.failures import Failure
from migrator.planning.plan import MigrationPlan
from migrator.planning.planner import Planner
from migrator.rules.migration import Migration
from migrator.rules.operations.base import Findings


class Work(ABC):
    """Changes to the text `db`, which can be planned again in the light of a test."""

    db: Database

    @abstractmethod
    def plans(
        self,
        refused_checksums: Collection[str] = (),
        findings: Mapping[str, Findings] | None = None,
    ) -> list[MigrationPlan]:
        """The plans that have something to confirm, each on the result of the last."""

    def learn(self, failures: list[Failure]) -> None:
        """Hear what fails in `db`, before anything is tried. The plans may change with that."""
        return

    def plans_alone(self) -> list[MigrationPlan]:
        """The same migrations, for a method that tests only what `db` itself holds."""
        return self.plans()

    def outcome(self) -> Database:
        """What is left of the DB in the end."""
        return self.plans()[-1].after


class PendingWork(Work):
    """The pending migrations that one method can test.

    `draft` is told what fails in the DB, and may answer with a planner that has a new migration.
    """

    def __init__(
        self,
        planner: Planner,
        testable: Callable[[Planner], list[Migration]],
        draft: Callable[[list[Failure]], Planner] | None = None,
    ) -> None:
        self.db = planner.db
        self._planner = planner
        self._testable = testable
        self._draft = draft
        self._migrations = testable(planner)

    def learn(self, failures: list[Failure]) -> None:
        if self._draft:
            self._planner = self._draft(failures)
            self._migrations = self._testable(self._planner)

    def plans(
        self,
        refused_checksums: Collection[str] = (),
        findings: Mapping[str, Findings] | None = None,
    ) -> list[MigrationPlan]:
        refused = {m.id for m in self._migrations if m.checksum in refused_checksums}
        refused = self._with_dependants(refused)
        unproven = refused.intersection(plan.migration.id for plan in self._planner.on_trial())
        known = dict(self._planner.options.findings)
        for checksum, found in (findings or {}).items():
            if found.needless:
                known[checksum] = known.get(checksum, Findings()).followed_by(found)
        planner = self._planner.assuming(unproven=frozenset(unproven), findings=known)
        plans = planner.sequence(m for m in self._migrations if m.id not in refused)
        # One whose entries an earlier one takes is claimed too, in case that one is refused.
        return [plan for plan in plans if plan.to_confirm or planner.plan(plan.migration).changes]

    def plans_alone(self) -> list[MigrationPlan]:
        return [self._planner.plan(plan.migration) for plan in self.plans()]

    def outcome(self) -> Database:
        return self._planner.outcome()

    def _with_dependants(self, refused: set[str]) -> set[str]:
        while True:
            more = set()
            for migration in self._migrations:
                if refused.intersection(migration.prerequisites):
                    more.add(migration.id)
                if migration.id in refused:
                    more.update(self._planner.plan(migration).lands_with)
            if more <= refused:
                return refused
            refused |= more
