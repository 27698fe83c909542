"""The log of a command that runs until it is stopped."""

import json
import logging
import signal
import sys
from datetime import UTC, datetime
from typing import Annotated

import typer

from fedsurv_common.escaping import on_one_line

JsonLog = Annotated[
    bool, typer.Option("--json", envvar="FEDSURV_LOG_JSON", help="Log one JSON object on each line.")
]

_DETAILS = ("event", "study", "site", "code")


class _TextLines(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return on_one_line(super().formatMessage(record))


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        entry |= {key: getattr(record, key) for key in _DETAILS if getattr(record, key, None)}
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def run_as_service(as_json: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(
        _JsonLines() if as_json else _TextLines("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S")
    )
    logging.basicConfig(handlers=[handler])
    for package in ("fedsurv_client", "fedsurv_server"):
        logging.getLogger(package).setLevel(logging.INFO)
    # A container's first process ignores SIGTERM unless it handles it.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
