"""Makes the control characters in text from a file or from another machine visible."""


def printable(text: str) -> str:
    """Control characters could rewrite what a terminal shows, or reverse the words around them on a page.

    Each becomes its Python escape. Line breaks stay.
    """
    return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)


def on_one_line(text: str) -> str:
    """With a line break, text from another machine could pose as a line of fedsurv's."""
    return printable(text).replace("\n", "\\n")
