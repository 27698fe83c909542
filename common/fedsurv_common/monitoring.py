"""The metrics of the two `status` commands, in Prometheus's text format."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Gauge:
    name: str
    meaning: str
    samples: Iterable[tuple[Mapping[str, str], float]]
    """Each one's labels and value."""


def to_prometheus(gauges: Iterable[Gauge]) -> str:
    """The text format, as node_exporter's textfile collector reads it."""
    from prometheus_client import generate_latest  # Only --prometheus should wait for this import.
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
