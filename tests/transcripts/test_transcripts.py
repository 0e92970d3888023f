"""Everything that the command line prints, held to the files in tests/transcripts.

After a change that is meant, rewrite them and review the difference:

    UPDATE_TRANSCRIPTS=1 pytest tests/transcripts/test_transcripts.py
"""

import difflib
import os
import re
from pathlib import Path

import pytest

from kit.transcript import Masks, Terminal, commands_in, play

TRANSCRIPTS = sorted(Path(__file__).parent.glob("*.txt"))
UPDATE_VARIABLE = "UPDATE_TRANSCRIPTS"


@pytest.fixture
def terminal(tmp_path, monkeypatch, machine):
    return Terminal(tmp_path, monkeypatch, machine)


@pytest.mark.parametrize("path", TRANSCRIPTS, ids=lambda path: path.stem)
def test_the_commands_print_what_the_transcript_shows(path, terminal):
    expected = path.read_text(encoding="utf-8")
    actual = play(expected, terminal)
    if os.environ.get(UPDATE_VARIABLE):
        path.write_text(actual, encoding="utf-8")
    elif actual != expected:
        difference = difflib.unified_diff(
            expected.splitlines(keepends=True),
            actual.splitlines(keepends=True),
            fromfile=path.name,
            tofile="now",
        )
        advice = f"If that is meant, run again with {UPDATE_VARIABLE}=1."
        pytest.fail(f"{''.join(difference)}\n{advice}", pytrace=False)


def forms_offered(project):
    """Each (verb, form of output) that the help names."""
    listing = project("--help").out.partition("Commands:")[2]
    forms = set()
    for verb in re.findall(r"^  ([a-z-]+)  ", listing, re.MULTILINE):
        forms.add((verb, "help"))
        forms.add((verb, "text"))
        help_text = project(verb, "--help").out
        if "--json" in help_text:
            forms.add((verb, "json"))
        for choices in re.findall(r"--format \[(.+?)\]", help_text):
            forms.update((verb, form) for form in choices.split("|"))
    return forms


def form_of(arguments):
    if "--help" in arguments:
        return "help"
    if "--json" in arguments:
        return "json"
    if "--format" in arguments:
        return arguments[arguments.index("--format") + 1]
    return "text"


def forms_shown(transcript):
    """Each (verb, form of output) that printed a result. An error shows none."""
    forms = set()
    for block in re.split(r"^(?=\$ )", transcript, flags=re.MULTILINE):
        command_line, _, below = block.partition("\n")
        if command_line.startswith("$ migrate ") and re.search("^  ", below, re.MULTILINE):
            (command,) = commands_in(command_line)
            _, verb, *arguments = command.words
            forms.add((verb, form_of(arguments)))
    return forms


def test_every_verb_is_shown_in_each_of_its_forms(project):
    offered = forms_offered(project)
    assert {("git-setup", "text"), ("status", "json"), ("diff", "markdown")} <= offered
    shown = set()
    for path in TRANSCRIPTS:
        shown |= forms_shown(path.read_text(encoding="utf-8"))
    assert sorted(offered - shown) == []


def test_playing_replaces_the_output_and_keeps_the_script(terminal):
    script = "# A note.\n$ cat > a\n> one\n>\n> two\n\n$ cat a\n"
    played = play(f"{script}  stale\n! stale\n[exit 1]\n", terminal)
    assert played == f"{script}  one\n\n  two\n"


def test_masks_keep_receipts_apart_and_lead_back_to_them():
    one = "20260101T000000-0123456789ab"
    other = "20260101T000000-ba9876543210"
    masks = Masks({})
    assert masks.hide(f"{one} {other} {one}") == "RECEIPT-1 RECEIPT-2 RECEIPT-1"
    assert masks.reveal("receipts/RECEIPT-2") == f"receipts/{other}"


def test_masks_hide_a_date_but_not_a_find_key_that_starts_like_one():
    key = "1024-14-14-1x1-256-14-14-8-0x0-1x1-1x1-0-NCHW-FP32-F"
    assert Masks({}).hide(f"on 2026-01-31: {key}") == f"on DATE: {key}"
