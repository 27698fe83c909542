"""What users may pass for a signature, a locked model and a laboratory's reference."""

import json
from contextlib import suppress
from os import PathLike
from pathlib import Path

from fedsurv_common.errors import FedsurvError
from fedsurv_common.risk.model import RiskModel
from fedsurv_common.risk.reference import Reference
from fedsurv_common.signature import Signature

ModelSource = Signature | RiskModel | str | PathLike[str]


def as_model(source: ModelSource, *, prefers_model: bool = False) -> tuple[Signature, RiskModel | None]:
    """The signature, and the locked model if the source is one.

    A study's folder stands for its signature.json or, if that is preferred and it has one, its model.json.
    """
    if isinstance(source, Signature):
        return source, None
    if isinstance(source, RiskModel):
        return source.signature, source
    path = Path(source)
    if path.is_dir():
        has_model = prefers_model and (path / RiskModel.file_name).exists()
        path /= RiskModel.file_name if has_model else "signature.json"
    if _holds_model(path):
        model = RiskModel.load(path)
        return model.signature, model
    return Signature.load(path), None


def as_reference(
    source: Reference | str | PathLike[str], signature: Signature, model: RiskModel | None
) -> Reference:
    reference = source if isinstance(source, Reference) else Reference.load(source)
    fits = reference.signature == signature.fingerprint
    if model:
        fits &= reference.model == model.fingerprint and len(reference.means) == len(model.terms)
        fits &= not reference.baseline or len(reference.baseline.slope) == len(model.terms)
    if not fits:
        raise FedsurvError(
            f"The reference was made for another {'model' if model else 'signature'}. "
            "Make one for this one with `fedsurv calibrate`."
        )
    return reference


def _holds_model(path: Path) -> bool:
    """By its contents, since users rename files. Loading says what is wrong with one that cannot be read."""
    with suppress(OSError, ValueError, RecursionError):
        values = json.loads(path.read_bytes())
        return isinstance(values, dict) and "combined" in values
    return path.name == RiskModel.file_name
