"""The tables of Table 1, the clinical and combined models, absolute risk and subgroups."""
