"""Shows text that came from files and from other machines, as text."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from fedsurv_common.errors import FedsurvWarning


def printable(text: str) -> str:
    """Control characters could rewrite what a terminal shows."""
    return "".join(each if each.isprintable() or each == "\n" else repr(each)[1:-1] for each in text)


def on_one_line(text: str) -> str:
    """With a line break, text from another machine could pose as a line of fedsurv's."""
    return printable(text).replace("\n", "\\n")


def warn(text: object) -> None:
    print(f"Warning: {printable(str(text))}", file=sys.stderr)


@contextmanager
def printing_warnings() -> Iterator[None]:
    """Also if the work fails, as the warnings may say why."""
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always", FedsurvWarning)
        try:
            yield
        finally:
            for note in notes:
                warn(note.message)
