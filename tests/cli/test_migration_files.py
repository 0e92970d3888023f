"""Migration files: their order, their checksums, and the errors for their mistakes."""

import pytest

from kit.project import ELEMENTS, REPOSITORY, key, op
from migrator.dbfiles.names import parse_db_name
from migrator.rules.graph import MigrationGraph
from migrator.rules.loader import load_migration

DROP = op(solvers=["A", "B"], when="n > 2 and dtype == 'FP16'")


def checksum(project, *parts):
    return load_migration(project.migration("0001_x", *parts)).checksum


@pytest.mark.parametrize(
    "parts",
    [
        ['reason = "Überlauf"\narchs = "gfx9*"\nevidence = "numerics"\n# comment', DROP],
        [op(when='(n>0x2)  and\n dtype=="FP16"', solvers=["B", "A", "A"], perf="follow")],
        [
            op(solvers=["A", "B"], when="big and dtype == 'FP16'"),
            '[op.let]\nlimit = 2\nbig = "n > limit"',
        ],
        ["op = {kind = 'drop', solvers = ['A', 'B'], when = \"n > 2 and dtype == 'FP16'\"}"],
    ],
)
def test_spelling_does_not_change_the_checksum(project, parts):
    assert checksum(project, *parts) == checksum(project, DROP)


def test_meaning_changes_the_checksum(project):
    variants = [
        DROP,
        DROP.replace("> 2", ">= 2"),
        DROP.replace("> 2", "> 3"),
        DROP.replace("and", "or"),
        DROP.replace('"B"', '"C"'),
        DROP + 'perf = "keep"',
        DROP + DROP,
        DROP.replace("drop", "rename") + 'to = "C"',
        DROP.replace("drop", "set") + 'workspace = "0"',
        DROP + f'entries = [{{key = "{key(3)}", solver = "A"}}]',
        DROP + f'entries = [{{key = "{key(3)}", solver = "A", config = ""}}]',
    ]
    assert len({checksum(project, text) for text in variants}) == len(variants)


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: f"# Größe, déjà vu\n{text}".encode(),
        lambda text: text.encode("utf-16"),
    ],
)
def test_a_file_saved_on_windows_has_the_same_checksum(tmp_path, encode):
    source = REPOSITORY / "migrations" / f"{ELEMENTS}.toml"
    (tmp_path / source.name).write_bytes(encode(source.read_text()))
    assert load_migration(tmp_path / source.name).checksum == load_migration(source).checksum


def test_order_is_by_dependency_then_by_id(project):
    project.migration("0001_a", 'depends_on = "0007_c"', DROP)
    for id in ("0007_c", "0007_b", "0009_d"):
        project.migration(id, DROP)
    project.migration("0002_relax", op("restore", from_="0009_d"))
    order = [
        migration.id for migration in MigrationGraph.load((project.root / "migrations").iterdir())
    ]
    assert order == ["0007_b", "0007_c", "0001_a", "0009_d", "0002_relax"]


def test_scope_takes_globs_base_names_and_exceptions(project):
    path = project.migration(
        "0001_a", 'archs = ["GFX9*", "gfx120140"]\nexcept_archs = ["gfx942e4", "gfx90a"]', DROP
    )
    bases = ["gfx942130", "gfx942e4", "gfx90a68", "gfx120140", "gfx120020"]
    assert [b for b in bases if load_migration(path).covers(parse_db_name(b))] == [
        "gfx942130",
        "gfx120140",
    ]


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ('reson = "x"\n' + DROP, 2, "'reason'"),
        (DROP + DROP.replace("solvers", "solver"), 8, "'solvers'"),
        (DROP + DROP.replace("FP16", "fp16"), 9, "'fp16'"),
        (DROP + '[op.let]\na = "1"\nb = "a +"', 8, "expression"),
        (DROP + '[op.let]\nn = "1"', 7, "sub-expression"),
        (DROP.replace("drop", "delete"), 3, "'delete'"),
        (DROP.replace("kind", "knid"), 3, "'kind'"),
        ('[[op]]\nsolvers = "A"', 2, "missing"),
        (op(), 2, "every"),
        (op(solvers=[]), 4, "empty"),
        (op(solvers=["Conv*"]), 4, "Conv*"),
        (op(solvers=[1]), 4, "strings"),
        (op(solvers="A", when="solver == 'B'"), 4, "'B'"),
        (op(when="n"), 4, "condition"),
        (op(when=True), 4, "string"),
        (op(solvers="A", perf="drop"), 5, "'drop'"),
        (op(entries=[]), 4, "empty"),
        (op(entries=["x"]), 4, "tables"),
        (
            op()
            + f'entries = [\n{{key = "{key(1)}", solver = "A"}},\n{{key = "1-2", solver = "A"}}]',
            6,
            "1-2",
        ),
        (op("rename", solvers="A"), 2, "missing"),
        (op("rename", solvers="A", to="A"), 5, "rename"),
        (op("set", solvers="A", time="1"), 5, "measurement"),
        (op("restore", from_="0009_x"), 4, "0009_x"),
        ('depends_on = ["0009_x"]\n' + DROP, 2, "0009_x"),
        ('depends_on = ["0001_a"]\n' + DROP, 2, "cycle"),
        (op("restore", from_="0001_a"), 4, "nothing"),
        ('evidence = "numerics"\n' + op("rename", solvers="A", to="B"), 2, "drops"),
        ("", 1, "operation"),
        ("[[op]\n", 2, "TOML"),
        ("reason = '''\nopen", 3, "TOML"),
        ("<<<<<<< HEAD\n", 2, "conflict"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_a_mistake_is_one_error_with_its_line(gated, text, line, message):
    gated.migration("0001_a", text)
    error = gated.rejects("apply", "--all")
    assert f"0001_a.toml:{line}: " in error
    assert message in error


def test_other_mistakes_name_the_file(gated):
    path = gated.migration("0002_a", "format = 2", DROP)
    assert "Upgrade" in gated.rejects("status")
    path.write_bytes(b'title = "caf\xe9"')
    assert "0002_a.toml:1:" in gated.rejects("status")
    path.rename(path.with_name("a b.toml"))
    assert "a b.toml" in gated.rejects("status")


def test_new_scaffolds_a_migration_that_loads(gated):
    gated("new", 'Größe "über" ../2 GiB\\')
    migration = load_migration(gated.root / "migrations" / "0002_groe_uber_2_gib.toml")
    assert migration.title == 'Größe "über" ../2 GiB\\'
    assert "ReplaceWithSolverName" in gated("status").err
    assert "title" in gated.rejects("new", " ")
