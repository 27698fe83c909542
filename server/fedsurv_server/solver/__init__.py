"""Minimises a penalised loss whose gradients come in rounds, and may be noisy.

It knows nothing of genes' names, sites or messages: all that it needs is the `Loss` of loss.py. The
default fit is in rule.py, and that with a given or cross-validated penalty in fitting.py.
"""
