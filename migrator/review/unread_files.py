"""Files that look meant for migrator, and that it does not read."""

import os
from collections.abc import Iterator

from migrator.dbfiles.names import db_names, looks_like_a_db, parse_db_name, system_file
from migrator.errors import InputError
from migrator.state.events import read_events
from migrator.state.workspace import CONFIG_NAME, Workspace


def unread_files(workspace: Workspace) -> list[InputError]:
    return [*_migrations(workspace), *_db_files(workspace), *_ledgers(workspace)]


def _migrations(workspace: Workspace) -> Iterator[InputError]:
    folder = workspace.migrations
    if not folder.is_dir():
        next_step = f"Create it, or set migrations in {CONFIG_NAME} to the right folder."
        yield InputError("the migrations folder does not exist", next_step, file=folder)
        return
    read = {*workspace.migration_files(), folder / CONFIG_NAME}
    for path in sorted([*folder.glob("[!.]*"), *folder.glob("[!.]*/[0-9]*")]):
        if path.name.lower().removesuffix(".txt").endswith(".toml") and path not in read:
            place = workspace.relative(folder)
            next_step = f"Put it directly in {place} with the ending .toml, or move it out."
            yield InputError("it is not read as a migration", next_step, file=path)


def _db_files(workspace: Workspace) -> Iterator[InputError]:
    for name in sorted(os.listdir(workspace.dbs)):
        if looks_like_a_db(name) and not system_file(name):
            next_step = (
                "Name it as MIOpen does, <DB>.HIP.fdb.txt or <DB>.db.txt with or without .bz2, "
                "or move it out."
            )
            yield InputError("it is not read as a DB", next_step, file=workspace.dbs / name)


def _ledgers(workspace: Workspace) -> Iterator[InputError]:
    owned = set()
    for db in db_names(workspace.dbs):
        owned.update(workspace.state_folders(db))
    for folder in sorted(workspace.state.glob("gfx*")):
        name = parse_db_name(folder.name)
        if not name or folder in owned or not any(folder.glob("*/*")):
            continue
        events = [
            event for path in folder.glob("ledger/*.json") for event in read_events(path, name)
        ]
        if not any(event.kind == "adopt" and not event.after for event in events):
            declare = f'`migrate adopt --db {name.base} --reason "WHY"`'
            next_step = f"Restore the DB from git. If it is gone for good, run {declare}."
            yield InputError(f"{folder.name} has a ledger, but no files", next_step, file=folder)
