"""Reads the examples in a Markdown page, and runs them as a user would, but on small budgets."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from mcps_agents.cli import app

ROOT = Path(__file__).parent.parent
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SHORTER = {
    "minutes=10": "minutes=0.02, games=2, workers=1",
    "learn(50_000)": "learn(2_000)",
    'rate(policy, "hex:board_size=7"': 'rate(policy, "hex:board_size=7", max_games=4',
    'rate(network, "hex:board_size=7"': 'rate(network, "hex:board_size=7", max_games=4',
}


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [text for marked, text in found if marked == language]


def shortened(code):
    for long, short in SHORTER.items():
        code = code.replace(long, short)
    return code


def program(page, language="python"):
    """A page's examples build on each other, so together they are one program."""
    return shortened("\n".join(blocks(page, language)))


def scripts(page):
    """The examples with a `__main__` guard, each of which is a whole program."""
    return {shortened(code) for code in blocks(page, "python") if "__main__" in code}


def run_python(page, already_run=frozenset()):
    """It may write files into the working directory. Examples marked `py` need SB3."""
    for script in scripts(page) - already_run:
        Path("example.py").write_text(script, "utf-8")
        subprocess.run([sys.executable, "example.py"], check=True, timeout=280)
    variables = {"__name__": "example"}
    exec(program(page), variables)
    if blocks(page, "py"):
        pytest.importorskip("sb3_contrib")
        exec(program(page, "py"), variables)


def commands(page):
    """The arguments of each `mcps` command."""
    text = "".join(blocks(page, "")).replace("\\\n", "")
    lines = re.findall(r"(?:^|&& |\| )mcps (.*)", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def parse(arguments):
    """Raises unless the command exists and takes these arguments."""
    name, *rest = arguments
    typer.main.get_command(app).commands[name].make_context(name, rest)
