"""The horizon in words."""


def duration(length: float | None, unit: str | None) -> str:
    """Such as "5 years" or "1 year". Empty if there is no horizon."""
    if length is None or unit is None:
        return ""
    return f"{length:g} {unit.removesuffix('s') if length == 1 else unit}"
