"""From a site's measure to a table's columns."""

from typing import Any

from google.protobuf.message import Message

from fedsurv_common.statistics.estimate import Estimate


def estimate_of(message: Message, field: str) -> Estimate:
    """Undefined if the site withheld it."""
    measure = getattr(message, field)
    return Estimate(measure.value, measure.standard_error) if message.HasField(field) else Estimate()


def with_interval(name: str, estimate: Estimate) -> dict[str, Any]:
    low, high = estimate.interval
    return {
        name: estimate.value,
        f"{name}_low": low,
        f"{name}_high": high,
        f"{name}_se": estimate.standard_error,
    }
