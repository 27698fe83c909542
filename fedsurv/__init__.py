"""Train and validate a prognostic gene signature across hospitals."""
