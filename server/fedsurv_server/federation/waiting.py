"""One round's clock: tells whom a study waits for, and ends it when a site is silent for too long."""

import shlex
import time
from collections.abc import Callable, Collection, Mapping

from fedsurv_common.errors import FedsurvError

_QUIET_SECONDS = 10.0
"""A wait shorter than this is not worth a word."""

_MOST_NAMES = 10  # `fedsurv coordinator status` lists all.

_WAITING_FOR = {
    "receiving": "Waiting for the request to reach {}, over a slow connection.",
    "sending": "Waiting for the reply of {} to arrive, over a slow connection.",
    "computing": "Waiting for {} to finish computing.",
}


class RoundTimer:
    """Raises FedsurvError once an awaited site has shown no sign of work for `patience` seconds."""

    def __init__(self, sites: Collection[str], patience: float, notify: Callable[[str], None]) -> None:
        self._start = time.monotonic()
        self._last_sign = dict.fromkeys(sites, self._start)
        self._patience = patience
        self._notify = notify
        self._told = ""

    def check_sites(self, awaited: Collection[str], activities: Mapping[str, str]) -> None:
        """`activities` has only the sites that are at work."""
        self._last_sign.update(dict.fromkeys(activities, time.monotonic()))
        if gone := self._overdue(awaited):
            without = " ".join(f"--without {shlex.quote(site)}" for site in sorted(gone))
            raise FedsurvError(
                f"No answer from {_listed(gone)} for {self._patience:g} s. Ask the staff there to try "
                "`fedsurv site status` and `fedsurv site doctor`. Then the same command resumes the study. "
                f"To propose it to the other sites alone, add {without}."
            )
        if away := [site for site in awaited if site not in activities]:
            self._tell(f"Waiting up to {self._patience:g} s for {_listed(away)} to answer.")
            return
        sentences = []
        for activity, sentence in _WAITING_FOR.items():
            if sites := [site for site in awaited if activities[site] == activity]:
                sentences.append(sentence.format(_listed(sites)))
        self._tell(" ".join(sentences))

    def check_service(self, awaited: Collection[str]) -> None:
        if self._overdue(awaited):
            raise FedsurvError(
                f"No way to reach {_listed(awaited)} for {self._patience:g} s. Start "
                "`fedsurv coordinator serve` again. Then the same command resumes the study."
            )
        self._tell(f"Waiting up to {self._patience:g} s for `fedsurv coordinator serve` to run again.")

    def _overdue(self, awaited: Collection[str]) -> list[str]:
        return [site for site in awaited if time.monotonic() - self._last_sign[site] > self._patience]

    def _tell(self, line: str) -> None:
        waited = time.monotonic() - self._start
        if line != self._told and waited > min(_QUIET_SECONDS, self._patience / 2):
            self._told = line
            self._notify(line)


def _listed(sites: Collection[str]) -> str:
    names = sorted(sites)
    if len(names) <= _MOST_NAMES + 1:
        return ", ".join(names)
    return f"{', '.join(names[:_MOST_NAMES])} and {len(names) - _MOST_NAMES} others"
