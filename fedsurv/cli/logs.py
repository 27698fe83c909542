"""The log of a command that runs until it is stopped."""

import logging
import signal
import sys


def run_as_service() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    for package in ("fedsurv_client", "fedsurv_server"):
        logging.getLogger(package).setLevel(logging.INFO)
    # A container's first process ignores SIGTERM unless it handles it.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
