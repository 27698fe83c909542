"""The report: one self-contained page, and each of its figures as SVG, PDF and CSV."""

from fedsurv_server.results.report.page import render

__all__ = ["render"]
