"""The colours of the figures, which the report's style sheet shares."""

INK = "#1c2530"
MUTED = "#5b6673"
RULE = "#e2e6ea"
BLUE = "#1f5fa8"
RED = "#c2402f"
AMBER = "#c98a12"
GREEN = "#2b8a6e"
PURPLE = "#7a54a3"
SERIES = (BLUE, RED, GREEN, AMBER, PURPLE)
