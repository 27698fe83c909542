"""What the two `status` commands have in common: a verdict, and its forms for monitoring."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile


@dataclass(frozen=True)
class Gauge:
    name: str
    meaning: str
    samples: Iterable[tuple[Mapping[str, str], float]]
    """Each one's labels and value."""


def to_prometheus(gauges: Iterable[Gauge]) -> str:
    """The text format, as node_exporter's textfile collector reads it."""
    from prometheus_client import generate_latest  # Only --metrics should wait for this import.
    from prometheus_client.core import CollectorRegistry, GaugeMetricFamily

    class Collector:
        def collect(self) -> Iterator[GaugeMetricFamily]:
            for gauge in gauges:
                family = GaugeMetricFamily(gauge.name, gauge.meaning)
                for labels, value in gauge.samples:
                    family.add_sample(gauge.name, dict(labels), value)
                yield family

    registry = CollectorRegistry()
    registry.register(Collector())
    return generate_latest(registry).decode()


def storage_trouble(folder: Path) -> str | None:
    """Why no record could be written in this folder just now."""
    try:
        with TemporaryFile(dir=folder) as trial:
            trial.write(bytes(2**16))
    except OSError as error:
        return f"No records can be kept in {folder}: {error.strerror}. Free some space, or make it writable."
    return None
