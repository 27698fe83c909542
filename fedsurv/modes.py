"""The three places where a study can run. Each imports only its own parts, so that it starts quickly."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from fedsurv.inputs import Frames, Location, load_cohort
from fedsurv_client.data.cohort import Cohort
from fedsurv_client.data.reading import near_duplicates
from fedsurv_client.data.summary import cautions
from fedsurv_common.errors import FedsurvError
from fedsurv_common.parallel import on_all_cores
from fedsurv_common.plan import Plan
from fedsurv_common.refusals import Refused
from fedsurv_common.study import StudyDraft
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.consortium import Consortium
from fedsurv_server.results.records import Mode
from fedsurv_server.study.progress import Progress

_DUPLICATES = (
    "Some patients have matching profiles, and may be there twice, which flatters the results. "
    "`fedsurv check` on all the cohorts names them."
)


@dataclass(frozen=True)
class _Reading:
    """What the user must hear of cohorts whose files are at hand. It may name samples."""

    cautions: Sequence[str] = ()
    duplicates: Sequence[str] = ()

    @classmethod
    def of(cls, cohorts: Sequence[Cohort], plan: Plan) -> "_Reading":
        told = [caution for cohort in cohorts for caution in cautions(cohort, plan.covariates)]
        return cls(told, near_duplicates(cohorts))


@dataclass(frozen=True)
class StudyMode:
    cohorts: Mapping[str, Path | Frames]
    rehearse: bool
    policy: Location | None
    federation: Location | None
    patience: float
    progress: Progress
    without: Sequence[str] = ()
    # What `open` found in the cohorts' files, for the result. These name no sample.
    warnings: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        if self.federation is not None and (self.cohorts or self.rehearse):
            raise FedsurvError(
                "With --federation, the cohorts are at the sites: name none, and do not rehearse."
            )
        if self.federation is None and not self.cohorts:
            raise FedsurvError("Name the cohorts' folders, or a coordinator's folder with --federation.")
        if self.without and self.federation is None:
            raise FedsurvError(
                "--without goes with --federation. Here, name only the cohorts that take part."
            )
        if self.policy is not None and not self.rehearse:
            raise FedsurvError("--policy goes with --rehearse. In a federation, each site has its own.")

    @property
    def name(self) -> Mode:
        if self.federation is not None:
            return "federation"
        return "rehearsal" if self.rehearse else "local"

    def open(self, draft: StudyDraft, run_identity: bytes) -> AbstractContextManager[Consortium]:
        if self.federation is not None:
            return self._federation(draft, Path(self.federation), run_identity)
        return self._rehearsal(draft) if self.rehearse else self._local(draft)

    def share(self, consortium: Consortium, files: Mapping[str, bytes | str]) -> None:
        """Have the coordinator of a federation send each site the signature and the report."""
        from fedsurv_server.exchange.remote import RemoteConsortium
        from fedsurv_server.federation.outbox import send_result

        assert self.federation is not None and isinstance(consortium, RemoteConsortium)
        shared = (files["signature.json"], files["report.html"])
        signature, report = (each.encode() if isinstance(each, str) else each for each in shared)
        send_result(Path(self.federation), consortium.study, consortium.run, signature, report)

    def _chosen(self, draft: StudyDraft) -> Mapping[str, Path | Frames]:
        """Here each cohort is a site of its own, so the plan's `sites` picks cohorts too."""
        plan = draft.plan
        offered = plan.sites or list(self.cohorts)
        for what, named, known in (("site", plan.sites, self.cohorts), ("cohort", plan.cohorts, offered)):
            if unknown := set(named) - set(known):
                raise FedsurvError(
                    f"The plan names the {what} '{min(unknown)}', but the cohorts are {', '.join(known)}."
                )
        return {name: source for name, source in self.cohorts.items() if name in plan.chosen(offered)}

    @contextmanager
    def _local(self, draft: StudyDraft) -> Iterator[Consortium]:
        from fedsurv.local import local_consortium

        sources = self._chosen(draft)
        study = draft.on_cohorts(sources)
        self.progress.step("reading the cohorts")
        cohorts = on_all_cores(lambda name: load_cohort(name, sources[name], draft.plan), study.cohorts)
        self._tell(_Reading.of(cohorts, draft.plan))
        with local_consortium(study, cohorts, self.progress.step) as consortium:
            yield consortium

    def _tell(self, reading: _Reading) -> None:
        for warning in (*reading.cautions, *reading.duplicates):
            self.progress.caution(warning)
        if reading.duplicates:
            self.warnings.append(_DUPLICATES)

    @contextmanager
    def _rehearsal(self, draft: StudyDraft) -> Iterator[Consortium]:
        from fedsurv.rehearsal import rehearsal
        from fedsurv_client.privacy import consent
        from fedsurv_client.privacy.audit import AuditLog

        sources = self._chosen(draft)
        draft.on_cohorts(sources)  # A bad plan fails before any process starts.
        self.progress.step(f"starting a coordinator and {len(sources)} sites")
        policy = None if self.policy is None else Path(self.policy)
        search = ThreadPoolExecutor(1)  # It reads the files while the processes start.
        reading = search.submit(_read_beside_sites, sources, draft.plan)
        search.shutdown(wait=False)
        with rehearsal(sources, seed=draft.plan.seed, policy=policy) as stage:
            try:
                with self._federation(draft, stage.federation, b"") as consortium:
                    for site in stage.sites:
                        consent.approve(site, consortium.study)
                    self._tell(reading.result())
                    yield consortium
            except Refused as refusal:
                # The sites are the user's own, and their logs are about to go.
                entries = (entry for site in stage.sites for entry, _ in AuditLog(site.path).verified())
                details = [e["detail"] for e in entries if e.get("code") == pb.Refusal.Name(refusal.code)]
                raise FedsurvError(f"{refusal}\nIts log says: {details[0]}") from refusal

    @contextmanager
    def _federation(self, draft: StudyDraft, folder: Path, run_identity: bytes) -> Iterator[Consortium]:
        from fedsurv_server.exchange.checkpoint import open_checkpoint
        from fedsurv_server.exchange.remote import RemoteConsortium
        from fedsurv_server.federation import connect
        from fedsurv_server.federation.withdrawal import without_sites

        with connect(folder, patience=self.patience, notify=self.progress.step) as transport:
            draft = without_sites(draft, transport.sites, self.without)
            study = draft.on_sites(transport.coordinator, transport.sites)
            transport.introduce(study)
            name = f"{study.hash}.{hashlib.sha256(run_identity).hexdigest()[:8]}"
            with open_checkpoint(folder, name) as checkpoint:
                yield RemoteConsortium(study, transport, checkpoint, self.progress.step, self.patience)


def _read_beside_sites(sources: Mapping[str, Path | Frames], plan: Plan) -> _Reading:
    """Real sites cannot compare their patients, but a rehearsal has all their files at hand."""
    try:
        return _Reading.of([load_cohort(name, source, plan) for name, source in sources.items()], plan)
    except FedsurvError:
        if plan.epsilon is not None:  # No site would stop such a study for a doubt about its patients.
            raise
        return _Reading()  # That cohort's site fails to read it too, and ends the study with the reason.
