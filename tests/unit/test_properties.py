"""The planner, held to the plain reference and to its own laws on random DBs and migrations."""

from hypothesis import given, reject
from hypothesis import strategies as st

from kit import planning, reference
from kit.planning import plan, texts_after
from kit.project import find_line, key
from kit.strategies import (
    dbs,
    drops,
    migrations,
    numbered,
    operations,
    renames,
    restores,
    rules,
    sets,
)


def drop_when(rule):
    return {"kind": "drop", "when": rule}


def result_of(texts, *operations):
    """The texts after one migration for each operation."""
    steps = plan(texts, numbered([operation] for operation in operations))
    return texts_after(steps[-1])


def tables(texts):
    return reference.Db(*texts).tables()


def assert_agrees(steps, migrator):
    """The planner and the reference end with the same entries, or both meet a clash."""
    has_clash = any(map(planning.clashes, steps))
    try:
        expected = migrator.run().tables()
    except reference.ClashError:
        assert has_clash
        return
    assert not has_clash
    assert tables(texts_after(steps[-1])) == expected


def assert_agrees_on_a_new_db(texts, migrations):
    assert_agrees(plan(texts, migrations), reference.Migrator(reference.Db(*texts), migrations))


# Against the reference


@given(dbs(), st.lists(drops(), min_size=1, max_size=3))
def test_drops_agree_with_the_reference_byte_for_byte(texts, operations):
    expected = texts
    for operation in operations:
        expected = reference.drop_from(expected, operation)
    assert result_of(texts, *operations) == expected


@given(dbs(), migrations(renames()))
def test_renames_agree_with_the_reference(texts, migrations):
    assert_agrees_on_a_new_db(texts, migrations)


@given(dbs(), migrations(sets()))
def test_sets_agree_with_the_reference(texts, migrations):
    assert_agrees_on_a_new_db(texts, migrations)


@given(dbs(), migrations(operations(), min_size=2))
def test_mixed_operations_agree_with_the_reference(texts, migrations):
    assert_agrees_on_a_new_db(texts, migrations)


def changed_places(before, after):
    """Each (key, solver) whose value differs between two tables."""
    places = set()
    for line_key in before.keys() | after.keys():
        old = before.get(line_key, {})
        new = after.get(line_key, {})
        places.update((line_key, solver) for solver, _ in old.items() ^ new.items())
    return places


@given(dbs(), renames() | sets())
def test_what_a_rename_or_a_set_does_not_change_keeps_its_bytes_and_order(texts, operation):
    for before, after in zip(texts, result_of(texts, operation), strict=True):
        changed = changed_places(reference.read(before), reference.read(after))
        assert reference.without(after, changed) == reference.without(before, changed)


@given(dbs(), drops(rules), st.lists(operations(rules), max_size=2), restores("m0"))
def test_a_new_db_gets_the_net_effect_of_a_restore(texts, gate, between, restore):
    sequence = [gate, *between, restore]
    assert_agrees_on_a_new_db(texts, numbered([operation] for operation in sequence))


@st.composite
def tuned_again(draw, texts):
    """The texts with a new time or a new config on some lines."""
    refreshed = []
    for text in texts:
        lines = text.splitlines(keepends=True)
        for number, line in enumerate(lines):
            if draw(st.sampled_from([False, False, True])):
                lines[number] = line.replace(",0,", ".5,0,", 1).replace(":a", ":new", 1)
        refreshed.append("".join(lines))
    return tuple(refreshed)


def applied(texts, migrations):
    """The planner's steps and the reference's migrator, once both have run the migrations."""
    steps = plan(texts, migrations)
    if any(map(planning.clashes, steps)):
        reject()
    migrator = reference.Migrator(reference.Db(*texts), migrations)
    migrator.run()
    return steps, migrator


@given(dbs(), drops(rules), st.lists(drops(rules), max_size=2), restores("m0"), st.data())
def test_a_restore_leaves_what_was_retuned_or_is_gated(texts, gate, later_gates, restore, data):
    migrations = numbered([operation] for operation in [gate, *later_gates])
    steps, migrator = applied(texts, migrations)
    texts = data.draw(tuned_again(texts_after(steps[-1])))
    migrator.db = reference.Db(*texts)
    migrations["relaxation"] = [restore]
    assert_agrees(plan(texts, migrations, applied=steps), migrator)


@given(dbs(), drops(rules), renames(rules) | sets(rules), restores("m0"))
def test_a_restore_agrees_with_the_reference_after_a_rename_or_a_set(texts, gate, later, restore):
    migrations = numbered([[gate], [later]])
    steps, migrator = applied(texts, migrations)
    migrations["relaxation"] = [restore]
    assert_agrees(plan(texts_after(steps[-1]), migrations, applied=steps), migrator)


@given(dbs(), operations(rules), st.booleans())
def test_a_second_run_agrees_with_the_reference(texts, operation, is_refreshed):
    migrations = numbered([[operation]])
    steps, migrator = applied(texts, migrations)
    if not is_refreshed:
        texts = texts_after(steps[-1])
    migrator.db = reference.Db(*texts)
    assert_agrees(plan(texts, migrations, applied=steps), migrator)


@given(dbs(), sets(rules))
def test_a_set_never_runs_twice_on_a_value(texts, operation):
    migrations = {"m0": [operation | {"workspace": "workspace + 765"}]}
    steps, migrator = applied(texts, migrations)
    assert_agrees(plan(texts_after(steps[-1]), migrations, applied=steps), migrator)


def assert_agrees_after_a_refresh(find_text, operation, refreshed_text, restore=None):
    migrations = numbered([[operation]])
    steps, migrator = applied((find_text, ""), migrations)
    if restore:
        migrations["relaxation"] = [restore]
    migrator.db = reference.Db(refreshed_text, "")
    assert_agrees(plan((refreshed_text, ""), migrations, applied=steps), migrator)


DROP_A = {"kind": "drop", "solvers": ["A"]}
RESTORE = {"kind": "restore", "from": "m0"}


def test_a_set_that_does_not_read_the_workspace_stands():
    operation = {"kind": "set", "solvers": ["A"], "workspace": "0"}
    assert_agrees_after_a_refresh(find_line(key(1), A=1), operation, find_line(key(2), A=1))


def test_a_restore_leaves_a_line_that_was_pruned_since():
    assert_agrees_after_a_refresh(find_line(key(1), A=1, B=2), DROP_A, "", RESTORE)


def test_a_restore_leaves_a_line_that_was_tuned_again_to_other_solvers():
    retuned = find_line(key(1), C=3)
    assert_agrees_after_a_refresh(find_line(key(1), A=1, B=2), DROP_A, retuned, RESTORE)


# The planner's own laws


@given(dbs(), rules, rules)
def test_independent_drops_commute(texts, one, other):
    one_first = result_of(texts, drop_when(one), drop_when(other))
    other_first = result_of(texts, drop_when(other), drop_when(one))
    assert one_first == other_first


@given(dbs(), migrations(operations()))
def test_the_stored_records_undo_every_operation_exactly(texts, migrations):
    steps = plan(texts, migrations)
    current = texts_after(steps[-1])
    for step in reversed(steps):
        assert planning.stored(step).entries == step.changes.entries
        current = planning.rewound(current, step)
        assert current == planning.texts_before(step)


@given(dbs(), drops(rules))
def test_a_whole_restore_brings_every_entry_back_and_is_undone_exactly(texts, gate):
    (gate_step,) = plan(texts, numbered([[gate]]))
    gated = texts_after(gate_step)
    migrations = numbered([[gate], [{"kind": "restore", "from": "m0"}]])
    _, restore_step = plan(gated, migrations, applied=[gate_step])
    restored = texts_after(restore_step)
    assert tables(restored) == tables(texts)
    assert planning.rewound(restored, restore_step) == gated


@given(dbs(is_odd=False), rules, rules)
def test_drops_can_be_undone_out_of_order(texts, one, other):
    steps = plan(texts, numbered([[drop_when(one)], [drop_when(other)]]))
    current = texts_after(steps[-1])
    for step in steps:
        current, blocked = planning.undone(current, step, steps)
        assert not blocked
    assert tables(current) == tables(texts)


@given(dbs(), rules, rules)
def test_merging_two_drops_gives_the_entries_of_applying_both(texts, one, other):
    ours = result_of(texts, drop_when(one))
    theirs = result_of(texts, drop_when(other))
    both = result_of(texts, drop_when(one), drop_when(other))
    merged, conflicts = planning.merged(texts[0], ours[0], theirs[0])
    assert not conflicts
    assert reference.read(merged) == reference.read(both[0])
