"""Real sites, with their policies, masks, noise and logs, in this process and with no network."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from fedsurv.inputs import Frames, write_frames
from fedsurv_client.data.reading import read_cohort
from fedsurv_client.folder import POLICY, SiteFolder
from fedsurv_client.privacy import consent
from fedsurv_client.privacy.gatekeeper import Gatekeeper
from fedsurv_client.privacy.ledger import NOTE_GAP, Ledger
from fedsurv_common.identity import SiteKeys, derive_key
from fedsurv_common.parallel import on_all_cores
from fedsurv_common.plan import Plan
from fedsurv_common.study import Study, StudyDraft, Task
from fedsurv_server.exchange.checkpoint import Checkpoint
from fedsurv_server.exchange.remote import RemoteConsortium
from fedsurv_server.results.outputs import StudyResult
from fedsurv_server.study.progress import Progress
from fedsurv_server.study.run import run_study

SHARED = Path(__file__).parents[2] / "shared"


def real_cohorts(consortium: str) -> dict[str, Path]:
    folder = SHARED / "data" / consortium
    if not folder.is_dir():
        raise SystemExit("This benchmark needs the public cohorts in ../shared/data.")
    return {path.name: path for path in sorted(folder.iterdir())}


class Sites:
    """A Transport. Each cohort is a site of its own."""

    coordinator = "coordinator"
    versions: Mapping[str, str] = {}

    def __init__(
        self, root: Path, cohorts: Mapping[str, Path | Frames], policy: str = "", seed: int = 0
    ) -> None:
        self.root, self.folders = root, {}
        for name, source in cohorts.items():
            path = root / f"site of {name}"
            path.mkdir()
            (path / POLICY).write_text(policy)
            data = source if isinstance(source, Path) else write_frames(source, root / name)
            keys = SiteKeys(derive_key(f"{seed} {name}".encode(), b"benchmark"))
            self.folders[name] = SiteFolder(path, name, keys, {name: data}, self.coordinator)
        self.sites = [folder.card for folder in self.folders.values()]
        self.restart()

    def restart(self) -> None:
        self.gatekeepers = {name: Gatekeeper(folder) for name, folder in self.folders.items()}

    def exchange(self, requests: Mapping[str, bytes], reply_limit: int) -> dict[str, bytes]:
        replies = on_all_cores(lambda site: self.gatekeepers[site].respond(requests[site]), list(requests))
        return dict(zip(requests, replies, strict=True))

    def introduce(self, study: Study) -> None:
        pass

    def report(self, progress: str) -> None:
        pass

    def consortium(self, draft: StudyDraft, *, approved: bool = True) -> RemoteConsortium:
        study = draft.on_sites(self.coordinator, self.sites)
        for card in study.sites if approved else ():
            consent.approve(self.folders[card.name], study)
        return RemoteConsortium(study, self, Checkpoint(self.root / study.hash), self.report, patience=0)


@contextmanager
def temporary_sites(cohorts: Mapping[str, Path | Frames], policy: str = "", seed: int = 0) -> Iterator[Sites]:
    with tempfile.TemporaryDirectory() as root:
        yield Sites(Path(root), cohorts, policy, seed)


def across_sites(
    task: Task, cohorts: Mapping[str, Path | Frames], policy: str = "", secrets: int = 0, **plan
) -> StudyResult:
    """A whole study. `secrets` draws the sites' keys, and so their noise."""
    with temporary_sites(cohorts, policy, secrets) as sites:
        consortium = sites.consortium(StudyDraft(task, Plan(**plan)))
        return StudyResult(consortium.study, *run_study(consortium, "federation", Progress()))


def note_gap(site: Path) -> None:
    """As if the site had made releases that its accounts lack."""
    with Ledger(site).transaction() as database:
        database.execute(NOTE_GAP)


def real_frames(consortium: str) -> dict[str, Frames]:
    """Each cohort as it is read, in frames that a benchmark can change."""
    frames = {}
    for name, path in real_cohorts(consortium).items():
        cohort = read_cohort(path)
        samples = pd.Index(cohort.expression.samples, name="sample")
        expression = pd.DataFrame(
            cohort.expression.values.T, pd.Index(cohort.expression.genes, name="gene"), samples
        )
        clinical = pd.DataFrame({"os_time": cohort.time, "os_event": cohort.event.astype(int)}, samples)
        frames[name] = expression, clinical
    return frames
