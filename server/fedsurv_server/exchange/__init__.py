"""Asking sites: rounds, the check of their replies, and checkpoints."""
