"""One patient's result on the terminal."""

import pandas as pd

from fedsurv_common.escaping import printable
from fedsurv_common.risk.horizon import duration
from fedsurv_common.risk.model import RiskModel


def one_patient(scores: pd.DataFrame, model: RiskModel) -> str:
    """For the first row of what `score` gave with this model."""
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
