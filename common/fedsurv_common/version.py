"""This release's number, and who must upgrade when two sides differ."""

import re

VERSION = "0.2.0"


def release(version: str) -> tuple[int, ...]:
    """The numbers by which releases are ordered. Text without any counts as the oldest."""
    return tuple(int(number) for number in re.findall("[0-9]{1,9}", version)[:3])
