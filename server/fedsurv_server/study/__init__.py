"""The method, step by step. run.py is the way in."""
