"""Shows text that came from files and from other machines, as text."""

import sys


def printable(text: str) -> str:
    """Control characters could rewrite what a terminal shows."""
    return "".join(each if each.isprintable() or each == "\n" else repr(each)[1:-1] for each in text)


def on_one_line(text: str) -> str:
    """With a line break, text from another machine could pose as a line of fedsurv's."""
    return printable(text).replace("\n", "\\n")


def warn(text: object) -> None:
    print(f"Warning: {printable(str(text))}", file=sys.stderr)
