"""The estimators of a site that adds noise.

Each sees the outcomes only through a sum Σ uᵢyᵢ and through their distribution over the whole cohort. The
score yᵢ of a patient's outcome is bounded, and no coefficient changes it. Her part uᵢ owes nothing to any
outcome. So the site knows what each answer can tell of each patient, and its noise can bound that. Standard
errors follow from the parts, as they would otherwise be a second, exact statistic.
"""
