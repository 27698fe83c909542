"""Prints warnings on the terminal."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from fedsurv_common.errors import FedsurvWarning
from fedsurv_common.escaping import printable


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
