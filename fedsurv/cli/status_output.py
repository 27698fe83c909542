"""The three forms in which `site status` and `coordinator status` print."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Protocol

import typer

from fedsurv_common.errors import FedsurvError
from fedsurv_common.escaping import on_one_line

if TYPE_CHECKING:
    from fedsurv_common.monitoring import Gauge

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
AsMetrics = Annotated[
    bool, typer.Option("--prometheus", help="Print Prometheus metrics. Always exits with 0.")
]


class Status(Protocol):
    @property
    def problems(self) -> list[str]: ...
    def lines(self) -> Iterator[str]: ...
    def to_json(self) -> dict[str, Any]: ...
    def gauges(self) -> Iterator["Gauge"]: ...


def show_status(status: Status, as_json: bool, as_metrics: bool) -> None:
    from fedsurv_common.monitoring import to_prometheus

    if as_json and as_metrics:
        raise FedsurvError("Choose --json or --prometheus, not both.")
    if as_metrics:  # A collector discards the output of a command that fails, just when it matters.
        print(to_prometheus(status.gauges()), end="")
        return
    if as_json:
        print(json.dumps(status.to_json(), indent=1, default=lambda date: date.isoformat()))
    else:
        for line in status.lines():
            print(on_one_line(line))
    if status.problems:
        raise typer.Exit(1)
