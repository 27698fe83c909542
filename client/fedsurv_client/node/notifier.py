"""Runs the command that site.toml names as `notify`, for each event that the site's staff should hear of."""

import logging
import os
import queue
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from fedsurv_client.folder import SETTINGS, SiteFolder, SiteSettings

log = logging.getLogger(__name__)

EVENTS = ("study_pending", "study_refused", "study_finished", "stopped")

_MOST_SECONDS = 60
_MOST_WAITING = 100


def start_notifier(site: SiteFolder) -> None:
    if command := SiteSettings.load(site.path / SETTINGS).notify:
        logging.getLogger("fedsurv_client").addHandler(_Notifier(site, command))


class _Notifier(logging.Handler):
    """The command runs apart from the site's work, and with no shell, so no text can become part of it."""

    def __init__(self, site: SiteFolder, command: Sequence[str]) -> None:
        super().__init__()
        self._site = site
        self._command = command
        self._waiting: queue.Queue[logging.LogRecord] = queue.Queue(_MOST_WAITING)
        threading.Thread(target=self._work, daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        if getattr(record, "event", None) in EVENTS:
            with suppress(queue.Full):  # It is in the log all the same.
                self._waiting.put_nowait(record)

    def _work(self) -> NoReturn:
        while True:
            record = self._waiting.get()
            details = {
                f"FEDSURV_{key.upper()}": getattr(record, key, "") for key in ("event", "study", "code")
            }
            try:
                subprocess.run(
                    self._command,
                    input=f"{self._site.name}: {record.getMessage()}\n".encode(errors="replace"),
                    env=os.environ | details,
                    cwd=self._site.path,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    timeout=_MOST_SECONDS,
                    check=True,
                )
            except subprocess.CalledProcessError as error:
                said = error.stderr.decode(errors="replace").strip()[-500:]
                _failed(f"it ended with status {error.returncode}. {said}")
            except subprocess.TimeoutExpired:
                _failed(f"it took more than {_MOST_SECONDS} s.")
            except (OSError, ValueError) as error:
                _failed(f"{error}.")


def _failed(how: str) -> None:
    log.error("The `notify` command of site.toml failed: %s", how, extra={"event": "notifier_failed"})
