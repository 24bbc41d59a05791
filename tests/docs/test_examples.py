"""The manual's examples run and print what it shows, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from mc2vae_plugin.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?%?")


def examples(page, language):
    """Return each block of code, with the block of output that follows it at once, if any."""
    pattern = rf"^```{language}\n((?:(?!^```).)*)^```\n(?:\n```text\n(.*?)^```)?"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.S | re.M)


def same_line(shown, printed):
    """Other machines round differently, so a support may move by 5 points and a number by 3%."""
    if NUMBER.sub("#", shown).split() != NUMBER.sub("#", printed).split():
        return False
    return all(
        float(a.rstrip("%")) == pytest.approx(float(b.rstrip("%")), 0.03, 5 if "%" in a else 0.011)
        for a, b in zip(NUMBER.findall(shown), NUMBER.findall(printed), strict=True)
    )


def assert_printed(shown, output):
    lines = iter(output.splitlines())
    for line in filter(str.strip, shown.splitlines()):
        assert any(same_line(line, printed) for printed in lines), f"{line}\nis not in\n{output}"


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p, "python")], ids=lambda p: p.name)
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for code, shown in examples(page, "python"):
        exec(compile(code, page.name, "exec"), namespace)
        assert_printed(shown, capsys.readouterr().out)
    assert set(namespace) > {"__name__", "__builtins__"}


def test_the_tutorials_commands_print_what_is_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = examples(ROOT / "docs" / "tutorial.md", "sh")
    # The last study's file comes from the Python example before its command.
    (code,) = (x for x, _ in examples(ROOT / "docs" / "tutorial.md", "python") if "visits=" in x)
    for block, shown in blocks:
        if "visits/" in block:
            exec(f"from mc2vae_plugin import simulate\n{code.partition('result =')[0]}", {})
        output = ""
        for program, *arguments in map(shlex.split, block.replace("\\\n", "").splitlines()):
            if program == "cd":
                monkeypatch.chdir(arguments[0])
                continue
            done = CliRunner().invoke(main, arguments, env={"COLUMNS": "120"})
            assert done.exit_code == 0, done.output
            output += done.output
        assert_printed(shown, output)
    assert sum(bool(shown) for _, shown in blocks) >= 3


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
