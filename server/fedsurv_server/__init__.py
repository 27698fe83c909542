"""The coordinator: runs a study on what the sites release, and reports it."""
