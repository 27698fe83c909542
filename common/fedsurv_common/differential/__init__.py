"""What sites and the coordinator share of a differentially private study.

docs/differential-privacy.md has the proof.
"""
