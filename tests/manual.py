"""The manual's fenced examples, and a reader who types them."""

import re
import subprocess
import textwrap
from contextlib import chdir
from pathlib import Path

from tests.federation.lab import run_command

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}

_FENCED = re.compile(r"^ *(```+|~~~+)(.*)\n((?:.*\n)*?) *\1$", re.MULTILINE)
# A command is one line, or runs to the end of its here-document.
_COMMAND = re.compile(r"^.*<<(\w+)\n(?:.*\n)*?\1$|^.+$", re.MULTILINE)


def fenced(page):
    """The language and the text of each fenced block."""
    found = _FENCED.findall(PAGES[page].read_text(encoding="utf-8"))
    return [(language, textwrap.dedent(text)) for _, language, text in found]


def blocks(page, language):
    return [text for each, text in fenced(page) if each == language]


def commands(page):
    return [match[0] for match in _COMMAND.finditer("".join(blocks(page, "sh")))]


def words_of(command, folder):
    """As a shell in that folder passes them on: with patterns expanded, and without quotes or a comment."""
    script = f"printf '%s\\0' {command}"
    return subprocess.check_output(["bash", "-c", script], cwd=folder, text=True).split("\0")[:-1]


def run_example(command, folder, status=0):
    """Run fedsurv in this process, which saves its start, and any other command in a shell."""
    if not command.startswith("fedsurv "):
        return subprocess.check_output(["bash", "-ec", command], cwd=folder, text=True)
    with chdir(folder):
        return run_command(*words_of(command, folder)[1:], status=status)
