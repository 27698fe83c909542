"""Minimises a penalised loss whose gradients come in rounds, and may be noisy.

It knows nothing of genes' names, sites or messages: all that it needs is the `Loss` of loss.py. Start
reading at `fit` in fitting.py.
"""
