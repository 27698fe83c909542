"""The one exception that users are meant to read."""


class FedsurvError(Exception):
    """A problem that the user can mend. Its message names the cause and the remedy."""
