"""The three places where a study can run. Flower is imported only for the two that need it."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from fedsurv.inputs import Frames, Location, load_cohort
from fedsurv.local import local_consortium
from fedsurv_client.reading import near_duplicates
from fedsurv_common.errors import FedsurvError
from fedsurv_common.parallel import on_all_cores
from fedsurv_common.refusals import Refused
from fedsurv_common.study import Brief
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.consortium import Consortium
from fedsurv_server.progress import Progress
from fedsurv_server.results import Mode

_DUPLICATES = (
    "Some patients have near-identical profiles, and may be there twice, which flatters the results. "
    "`fedsurv check` on all the cohorts names them."
)


@dataclass(frozen=True)
class Venue:
    cohorts: Mapping[str, Path | Frames]
    rehearse: bool
    policy: Location | None
    federation: Location | None
    patience: float
    progress: Progress

    def __post_init__(self) -> None:
        if self.federation is not None and (self.cohorts or self.rehearse):
            raise FedsurvError(
                "With --federation, the cohorts are at the sites: name none, and do not rehearse."
            )
        if self.federation is None and not self.cohorts:
            raise FedsurvError("Name the cohorts' folders, or a coordinator's folder with --federation.")
        if self.policy is not None and not self.rehearse:
            raise FedsurvError("--policy goes with --rehearse. In a federation, each site has its own.")

    @property
    def mode(self) -> Mode:
        return "federation" if self.federation is not None else "rehearsal" if self.rehearse else "local"

    def open(self, brief: Brief, out: Location | None) -> AbstractContextManager[Consortium]:
        if self.federation is not None:
            return self._federation(brief, Path(self.federation), out)
        return self._rehearsal(brief) if self.rehearse else self._local(brief)

    def _chosen(self, brief: Brief) -> Mapping[str, Path | Frames]:
        """Here each cohort is a site of its own, so the plan's `sites` picks cohorts."""
        if unknown := set(brief.plan.sites) - set(self.cohorts):
            raise FedsurvError(
                f"The plan names the site '{min(unknown)}', but the cohorts are {', '.join(self.cohorts)}."
            )
        return {
            name: each for name, each in self.cohorts.items() if name in (brief.plan.sites or self.cohorts)
        }

    @contextmanager
    def _local(self, brief: Brief) -> Iterator[Consortium]:
        sources = self._chosen(brief)
        study = brief.on_cohorts(sources)
        self.progress.step("reading the cohorts")
        cohorts = on_all_cores(lambda name: load_cohort(name, sources[name], brief.plan), study.cohorts)
        duplicates = near_duplicates(cohorts)
        for warning in duplicates:
            self.progress.caution(warning)
        warnings = (_DUPLICATES,) if duplicates else ()
        with local_consortium(study, cohorts, self.progress.step, warnings) as consortium:
            yield consortium

    @contextmanager
    def _rehearsal(self, brief: Brief) -> Iterator[Consortium]:
        from fedsurv.rehearsal import rehearsal
        from fedsurv_client import consent
        from fedsurv_client.audit import AuditLog

        sources = self._chosen(brief)
        brief.on_cohorts(sources)  # A bad plan fails before any process starts.
        self.progress.step(f"starting a coordinator and {len(sources)} sites")
        policy = None if self.policy is None else Path(self.policy)
        with rehearsal(sources, seed=brief.plan.seed, policy=policy) as stage:
            try:
                with self._federation(brief, stage.federation, None) as consortium:
                    for site in stage.sites:
                        consent.approve(site, consortium.study)
                    yield consortium
            except Refused as refusal:
                # The sites are the user's own, and their logs are about to go.
                entries = (entry for site in stage.sites for entry, _ in AuditLog(site.path).verified())
                details = [e["detail"] for e in entries if e.get("code") == pb.Refusal.Name(refusal.code)]
                raise FedsurvError(f"{refusal}\nIts log says: {details[0]}") from refusal

    @contextmanager
    def _federation(self, brief: Brief, folder: Path, out: Location | None) -> Iterator[Consortium]:
        from fedsurv_server.federation import connect
        from fedsurv_server.journal import open_journal
        from fedsurv_server.remote import RemoteConsortium

        with connect(folder, patience=self.patience, notify=self.progress.step) as transport:
            study = brief.on_sites(transport.coordinator, transport.sites)
            destination = b"" if out is None else os.fsencode(Path(out).resolve())
            with open_journal(
                folder, f"{study.hash}.{hashlib.sha256(destination).hexdigest()[:8]}"
            ) as journal:
                yield RemoteConsortium(study, transport, journal, self.progress.step, self.patience)
