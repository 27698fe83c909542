"""From a clinical table to one tumour, one outcome and the covariates of each patient."""
