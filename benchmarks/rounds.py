"""Seconds per round over Flower, with sites that only send each request back."""

import secrets
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.timing import print_table
from fedsurv.rehearsal import rehearsal
from fedsurv_client.folder import SiteFolder
from fedsurv_server.federation import connect


def echo(site: SiteFolder) -> Callable[[bytes], bytes]:
    return lambda request: request


def measure(sites: int, sizes: dict[int, int]) -> list[str]:
    from benchmarks import rounds  # By its importable name, also when this file runs as __main__.

    cohorts = {f"hospital-{number}": Path() for number in range(sites)}
    start = time.perf_counter()
    with (
        rehearsal(cohorts, seed=0, policy=None, responder=rounds.echo) as stage,
        connect(stage.federation) as link,
    ):
        link.exchange(dict.fromkeys(cohorts, b""), 0)
        row = [str(sites), f"{time.perf_counter() - start:.1f}"]
        for size, count in sizes.items():
            start = time.perf_counter()
            for _ in range(count):
                requests = dict.fromkeys(cohorts, secrets.token_bytes(16) * (size // 16))
                assert link.exchange(requests, size) == requests
            row.append(f"{(time.perf_counter() - start) / count:.3f}")
    return row


def main() -> None:
    sizes = {80_000: 20, 1_000_000: 10, 8_000_000: 3}
    print_table(
        ["Sites", "Start-up (s)", *(f"Round of {size / 1e6:g} MB each way (s)" for size in sizes)],
        [measure(sites, sizes) for sites in (3, 9, 50)],
    )


if __name__ == "__main__":
    main()
