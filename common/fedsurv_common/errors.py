"""The exception and the warning that users are meant to read."""


class FedsurvError(Exception):
    """A problem that the user can mend. Its message names the cause and the remedy."""


class FedsurvWarning(UserWarning):
    """Something that the user should know about a result that still stands."""
