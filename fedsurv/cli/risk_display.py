"""One patient's result on the terminal."""

import pandas as pd

from fedsurv.cli.terminal import printable
from fedsurv.models import ModelSource, as_model
from fedsurv_common.risk.horizon import duration


def one_patient(scores: pd.DataFrame, source: ModelSource) -> str:
    """For the first row of what `score` gave with this model."""
    model = as_model(source, prefers_model=True)[1]
    assert model is not None
    row = scores.iloc[0]
    risk = f"{row['risk']:.0%}"
    if pd.notna(row["risk_low"]):
        risk += f" (95% interval {row['risk_low']:.0%} to {row['risk_high']:.0%})"
    return printable(
        f"{row['sample']}: a risk of {risk} of the event ({model.endpoint}) within "
        f"{duration(model.horizon, model.time_unit)}. "
        f"Risk group {row['risk_group']} of {len(model.cut_offs) + 1}; "
        f"gene score at percentile {row['percentile']:.0f}."
    )
