"""The report: one self-contained page, and each of its figures as SVG and CSV."""
