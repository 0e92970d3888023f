"""`diff`, `why` and `retune`, and that users' text stays text in all of them."""

import bz2
import json
import re
import shlex
import subprocess
from itertools import pairwise

import pytest
from markdown_it import MarkdownIt

from kit import reference
from kit.project import ELEMENTS, find_line, key, op, perf_line, siblings

ONE = key(1)
TWO = key(2)
THREE = key(3)
NAIVE = "ConvDirectNaiveConvFwd"
HOSTILE = (
    "| `x` <script>alert(1)</script> @team #12 [a](b) **c** $(touch pwned) \x1b[31m "
    "##[error]\n::error::x"
)


@pytest.fixture
def reviewed(project, machine):
    find = find_line(ONE, A=1, **{NAIVE: 30}) + find_line(TWO, B=4, A=2) + find_line(THREE, A=1)
    more = find_line(key(4), C=1, A=2) + find_line(key(5), A=0, C=1)
    project.write(find + more, perf_line(ONE, A="x"))
    project.write(find, db="gfx950100")
    project.migration("0001_a", op(solvers="A"))
    project.migration("0002_b", op(solvers="B"))
    project.commit().verify(machine.build({6: "solver == 'A'"}), code=1)
    project("apply", "0001", "--db", "gfx942130")
    return project


def test_diff_reports_what_a_change_costs(reviewed):
    found = reviewed.delta()
    assert found["files"][0]["by_solver"] == {"A": {"removed": 5, "added": 0, "changed": 0}}
    assert [file["lines"]["removed"] for file in found["files"]] == [1, 1]
    assert found["emptied_keys"] == [THREE]
    assert found["unexplained"] == 0
    assert found["median_slowdown"] == 16
    assert found["worst_slowdown"] == 30
    lost = [(w["key"], w["slowdown"], w["naive"], w["doomed_by"]) for w in found["lost_winners"]]
    assert lost == [
        (THREE, None, False, None),
        (ONE, 30, True, None),
        (TWO, 2, False, "0002_b"),
        (key(5), None, False, None),
    ]
    assert found["slowdown_histogram"] == {"under 5x": 1, "under 10x": 0, "under 100x": 1}
    cause = found["causes"][0]
    assert cause["migration"] == "0001_a"
    assert cause["evidence"] == "hardware"
    waiting = reviewed("diff", "--format", "json").json["waiting"]
    assert [w["migrations"] for w in waiting] == [{"0002_b": 1}, {"0001_a": 3, "0002_b": 1}]
    assert f"- {key(4)} A:2,100" in reviewed("diff", "--entries").out


def test_markdown_answers_a_reviewers_questions_in_order(gated, machine):
    machine.install_rocm("10.1.0", "22.0.0git")
    gated.add_sample("gfx950100").commit().land(machine)
    markdown = gated("diff", "--format", "markdown").out
    rule = (gated.root / f"migrations/{ELEMENTS}.toml").read_text().partition("[[op]]")[2]
    answers = [
        "**Worst slowdown: 46.18x**",
        "<https://github.com/ROCm/rocm-libraries/pull/10043>",
        f"```toml\n[[op]]{rule}```",
        "| `gfx942130` | applied, hardware evidence | 4 find, 3 perf removed |",
        " lost; median",
        "| invalid perf config (4) |",
        "under, kept",
        "over, matched",
        "a gfx942 with 304 CUs (Mock GPU) | `10.1.0` |",
        "22.0.0git",
        "4 failures, then 0",
        "<details><summary>Worst shapes",
    ]
    places = [markdown.index(answer) for answer in answers]
    assert places == sorted(places)
    assert markdown.count("<details>") == markdown.count("</details>")
    assert "gfx950100" not in markdown
    assert "<summary>Entries" not in markdown
    assert "<summary>Entries" in gated("diff", "--format", "markdown", "--entries").out


def test_each_migration_has_its_own_slowdown(project, machine):
    project.write(find_line(ONE, A=1, B=2, C=10)).migration("0001_a", op(solvers="A"))
    project.migration("0002_b", op(solvers="B"))
    project.commit().land(machine.build({6: "solver != 'C'"}))
    found = project.delta()
    assert [cause["worst_slowdown"] for cause in found["causes"]] == [2, 5]
    assert found["worst_slowdown"] == 10


def test_a_new_db_reads_as_new(project):
    project.commit().write(find_line(ONE, A=1, B=2))
    assert project.delta()["is_new"] is True
    for form in ("text", "markdown"):
        shown = project("diff", "--format", form).out
        assert "new" in shown
        assert "explain" not in shown


def test_a_placeholder_reason_is_a_warning_until_it_is_replaced(project, machine):
    project.write(find_line(ONE, A=1, B=2) + find_line(TWO, A=1)).commit()
    project.verify(machine.build({6: "solver == 'A' and n == 1"}), "--draft", "Mend")
    project("apply", "--all")
    (finding,) = project("check", "--strict", "--json").json["findings"]
    assert (finding["kind"], finding["severity"], finding["line"]) == ("placeholder", "warning", 2)
    assert "placeholder" in project("diff", "--format", "markdown").out
    path = project.root / finding["file"]
    path.write_text(re.sub("reason = .*", 'reason = "It overflows."', path.read_text()))
    assert project("check", "--json").json["findings"] == []


def test_a_rule_cannot_break_out_of_its_block_or_flood_it(project, machine):
    project.write(find_line(ONE, A=1, B=2))
    comment = "# ```\n# ````\n# <script>\n"
    project.migration("0001_a", op(solvers="A") + comment + "# padding\n" * 1000)
    project.commit().land(machine.build({6: "solver == 'A'"}))
    markdown = project("diff", "--format", "markdown").out
    (block,) = [token for token in MarkdownIt().parse(markdown) if token.type == "fence"]
    assert comment in block.content
    assert block.content.endswith("more lines\n")
    assert len(markdown) < 8000


def test_diff_covers_changes_made_by_hand(project):
    find = find_line(ONE, A=1, B=2) + find_line(TWO, A=1)
    project.write(find, perf_line(ONE, A="x", B="y")).commit()
    project.write(find_line(ONE, A=1, B=3) + find_line(THREE, A=1, C=1), perf_line(ONE, B="y"))
    found = project.delta()
    assert found["files"][0]["entries"] == {"removed": 1, "added": 2, "changed": 1}
    assert found["files"][0]["lines"] == {"removed": 1, "added": 1, "changed": 1}
    assert found["unexplained"] == 5
    assert found["missing_perf"] == [f"A on {ONE}", f"A on {THREE}"]
    assert found["refresh"] == {"retuned": 1, "faster": 0, "slower": 0, "added": 1, "perf_lines": 0}
    assert (found["lost_lines"], found["changed_by_hand"]) == (1, 0)


def test_reordering_and_recompressing_are_no_change(project):
    find = find_line(ONE, A=1, B=2) + find_line(TWO, A=1)
    project.write(find).commit()
    project.path().write_bytes(bz2.compress(find.encode(), 1))
    assert project.diff()["dbs"] == []
    project.write(find_line(TWO, A=1) + find_line(ONE, B=2, A=1))
    assert project.delta()["changes"] == []
    assert "no entry changed" in project("diff").out


def test_swapping_the_lines_of_a_repeated_key_is_a_change(project):
    first = find_line(ONE, A=1)
    second = find_line(ONE, B=1)
    project.write(first + second).commit()
    project.write(second + first)
    assert project.delta()["unexplained"] == 2


def test_diff_sees_added_and_deleted_dbs_and_a_base_without_the_tool(project):
    (project.root / "migrate.toml").unlink()
    project.write(find_line(ONE, A=1)).commit()
    project.configure()
    project.path().rename(project.path(db="gfx950100"))
    dbs = project("diff", "--format", "json").json["dbs"]
    entries = {db["db"]: db["files"][0]["entries"] for db in dbs}
    assert entries["gfx950100"]["added"] == 1
    assert entries["gfx942130"]["removed"] == 1


def test_markdown_stays_under_githubs_limit(project):
    dbs = ["gfx942130", "gfx950100", "gfx90878"]
    for db in dbs:
        project.write("".join(find_line(key(n), A=1, B=2) for n in range(1, 1500)), db=db)
    project.commit()
    for db in dbs:
        project.write("".join(find_line(key(n), B=2) for n in range(1, 1500)), db=db)
    assert len(project("diff", "--format", "markdown").out) < 8000
    markdown = project("diff", "--format", "markdown", "--entries").out
    assert 50_000 < len(markdown) < 65_536
    assert markdown.count("<summary>Entries") == 3
    assert "shown" in markdown
    assert "1,494" in project("diff").out


def workflow_commands(output):
    """The rows that GitHub Actions would obey."""
    return [row for row in output.splitlines() if row.lstrip().startswith("::")]


def test_users_text_stays_text(project, machine, monkeypatch, tmp_path):
    config = HOSTILE.replace("\n", " ")
    solver = "X|`y`<b>@team$(>pwned)\x1b[2J"
    project.configure(f'[solvers]\nB = "none"\n{json.dumps(solver)} = "none"')
    project.write(find_line(ONE, **{solver: 1}, B=2), perf_line(ONE, **{solver: config}))
    header = f'reason = """{HOSTILE}"""\nlinks = ["javascript:alert(1)", "https://example.com/a>b"]'
    header = header.replace("\x1b", "\\u001b")
    project.migration("0001_a", header, op(when="time < 2"), title=HOSTILE)
    project.commit()
    plan = project("plan", "--entries")
    project.land(machine.build({6: "solver != 'B'"}))

    markdown = project("diff", "--format", "markdown", "--entries").out
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown)
    inline = []
    for token in tokens:
        inline.extend(token.children or ())
    html = {token.content for token in inline if token.type == "html_inline"}
    assert html <= {"<code>", "</code>", "<br>"}
    assert not [token for token in inline if token.type == "link_open"]
    bold = [text.content for token, text in pairwise(inline) if token.type == "strong_open"]
    assert bold == ["Worst slowdown: 2.00x"]
    assert "@team" not in markdown
    assert "<script>alert(1)</script> @team" in "".join(token.content for token in inline)

    script = project("retune").out
    machine.script("MIOpenDriver", "exit 0")
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)
    assert not (tmp_path / "pwned").exists()

    outputs = [
        plan.out,
        script,
        markdown,
        project("diff", "--entries").out,
        project("why", ONE).out,
    ]
    project("retract", project.state("receipts/*")[0], "--reason", HOSTILE)
    outputs += [
        project("history").out,
        project("history", "-v").out,
        project("history", "--json").out,
    ]
    for output in outputs:
        assert "\x1b" not in output
        assert "##[" not in output
        assert not workflow_commands(output)

    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    project("revert", "0001", "--all")
    commands = workflow_commands(project("check").out)
    assert [command.split()[0] for command in commands] == ["::warning"]
    assert "\x1b" not in commands[0]


@pytest.mark.parametrize(
    "text",
    [
        ONE,
        f" {ONE}\r\n",
        f"[3] Solver is not applicable fdb-key:{ONE} Solver: A",
        reference.describe(ONE)["perf_key"],
    ],
)
def test_why_tells_what_was_removed_and_on_what_evidence(reviewed, text):
    applied, waiting = reviewed("why", text, "--json").json["dbs"]
    assert [(entry["solver"], entry["time"]) for entry in applied["entries"]] == [(NAIVE, 30)]
    (change,) = applied["changes"]
    assert (change["action"], change["migration"]) == ("removed", "0001_a")
    (receipt,) = reviewed.state("receipts/*")
    assert (change["evidence"], change["receipts"]) == ("hardware", [receipt.name])
    assert [entry["gated_by"] for entry in waiting["entries"]] == ["0001_a", None]


def test_why_of_a_perf_key_shows_every_sibling(project):
    left, right = siblings()
    project.write(find_line(left, A=1) + find_line(right, A=1), perf_line(left, A="x", Unused="y"))
    story = project("why", reference.describe(left)["perf_key"]).out
    assert left in story
    assert right in story
    assert "Unused:y" in story
    assert right not in project("why", left).out
    assert project.why(ONE)["entries"] == []


@pytest.mark.parametrize(
    "text", ["nonsense", ONE[:-2], ONE.replace("3x3", "3x"), "2x1x1xNCHWxFP32xF"]
)
def test_why_takes_a_malformed_key_for_an_error(gated, text):
    assert "well-formed" in gated.rejects("why", text)


def test_retune_lists_the_worst_first_and_forgets_what_was_tuned_again(reviewed):
    def batches():
        sizes = []
        for row in reviewed("retune").out.splitlines():
            if row.startswith("MIOpenDriver"):
                command = shlex.split(row)
                sizes.append(command[command.index("-n") + 1])
        return sizes

    assert batches() == ["3", "1", "2", "5"]
    reviewed.write(reviewed.read().replace(":30,", ":29,"))
    assert batches() == ["3", "2", "5"]
    assert not any(
        db["shapes"] for db in reviewed("retune", "--arch", "gfx950", "--json").json["dbs"]
    )


def test_an_edited_migration_on_an_unchanged_db_is_a_warning_beside_the_diff(reviewed):
    reviewed.commit().migration("0001_a", op(solvers="A", when="n > 0"))
    reviewed.write(find_line(ONE, B=1), db="gfx950100")
    for form in ("text", "markdown", "json"):
        result = reviewed("diff", "--format", form)
        assert "gfx950100" in result.out
        assert "the operations of 0001_a were edited" in result.text.replace("`", "")
