"""What `site review` and `site approve` need of a cohort, kept so that only the first of them reads it.

No release rests on an outline: a running site reads the files itself, and compares their digest.
"""

import hashlib
import shutil
from contextlib import suppress

import numpy as np
from pydantic import BaseModel, ConfigDict

from fedsurv_client.data.sources import Sources, way_of_reading
from fedsurv_client.folder import POLICY, SiteFolder
from fedsurv_client.privacy.policy import Policy
from fedsurv_client.privacy.recognition import SKETCH_LENGTH, Marks, Members
from fedsurv_client.privacy.sealing import decrypt, encrypt
from fedsurv_common.errors import FedsurvError
from fedsurv_common.identity import derive_key
from fedsurv_common.plan import Plan
from fedsurv_common.refusals import Refused
from fedsurv_common.storage import write_atomically
from fedsurv_common.study import Study
from fedsurv_common.version import VERSION
from fedsurv_common.wire import fedsurv_pb2 as pb

OUTLINES = "outlines"


class Outline(BaseModel):
    """It holds no expression value."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    name: str
    digest: bytes
    reading: list[tuple[str, str]]  # How the cohort was read. It may name samples.
    genes: tuple[str, ...]
    profile_digests: tuple[bytes, ...]
    sketches: bytes
    time: list[float]
    event: list[bool]
    sources: Sources
    file_state: str

    @property
    def members(self) -> Members:
        marks = Marks(self.profile_digests, np.frombuffer(self.sketches, "<f4").reshape(-1, SKETCH_LENGTH))
        return Members(self.name, self.genes, marks, np.array(self.time), np.array(self.event, dtype=bool))


def outlines(site: SiteFolder, study: Study) -> dict[str, Outline]:
    """The site's cohorts in this study, as its plan has them read. Raises Refused if one cannot be."""
    smallest_count = Policy.load(site.path / POLICY).smallest_count
    return {
        name: _outline(site, name, study.plan, smallest_count)
        for name in site.cohorts
        if name in study.cohorts
    }


def forget_outlines(site: SiteFolder) -> None:
    shutil.rmtree(site.path / OUTLINES, ignore_errors=True)


def _outline(site: SiteFolder, name: str, plan: Plan, smallest_count: int) -> Outline:
    path = site.path / OUTLINES / hashlib.sha256(name.encode()).hexdigest()[:32]
    key = derive_key(site.keys.secret, b"outlines")
    # An outline that was made for anything else, or by another release, fails to decrypt.
    made_for = (
        VERSION,
        name,
        site.cohorts[name].absolute(),
        way_of_reading(plan, smallest_count),
        plan.covariates,
    )
    purpose = ascii(made_for).encode()
    with suppress(OSError, ValueError):
        kept = Outline.model_validate_json(decrypt(key, path.read_bytes(), purpose))
        if kept.file_state == kept.sources.state():
            return kept

    outline = _read(site, name, plan, smallest_count)
    with suppress(OSError, ValueError):  # On a full disk, the next command only has to read again.
        path.parent.mkdir(mode=0o700, exist_ok=True)
        sealed = encrypt(key, outline.model_dump_json().encode(), purpose)
        write_atomically(path, sealed, private=True)
    return outline


def _read(site: SiteFolder, name: str, plan: Plan, smallest_count: int) -> Outline:
    # Importing the reader takes longer than all the rest of a command.
    from fedsurv_client.data.cache import CohortCache, read_usually
    from fedsurv_client.data.reading.declared.comparison import compared
    from fedsurv_client.data.summary import describe_reading

    path = site.cohorts[name].absolute()
    data = CohortCache({name: path}).get(name, plan, smallest_count)
    cohort = data.cohort
    if plan.epsilon is not None:
        try:
            cohort = compared(cohort, lambda: read_usually(name, path, plan), plan)
        except FedsurvError as error:
            raise Refused(pb.COHORT_UNREADABLE, str(error)) from error
    members = Members.of(cohort, site.keys.noise)
    return Outline(
        name=name,
        digest=data.whole_digest,
        reading=describe_reading(cohort, plan.covariates),
        genes=members.genes,
        profile_digests=members.marks.digests,
        sketches=members.marks.sketches.astype("<f4").tobytes(),
        time=members.time.tolist(),
        event=members.event.tolist(),
        sources=data.sources,
        file_state=data.file_state,
    )
