"""Finds what would quietly spoil a study."""
