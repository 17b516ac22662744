"""The error that users can fix."""


class InputError(ValueError):
    """Bad input. The message names the cause and the fix; the command prints it and exits with status 2."""
