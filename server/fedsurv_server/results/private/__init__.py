"""The results of a differentially private study: its tables, its report and what its ε costs."""
