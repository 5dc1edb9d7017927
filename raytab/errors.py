"""The two ways a job can stop short."""


class InputError(ValueError):
    """A file, setting or argument cannot be used. The message names it and gives the remedy."""


class RunError(RuntimeError):
    """The input was accepted, but the work could not be finished."""
