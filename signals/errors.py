"""Exceptions whose message is shown to the user without a traceback."""


class InputError(ValueError):
    """Invalid input. The message names the cause and the remedy."""


class StorageError(Exception):
    """An object store is unreachable or rejects the credentials.

    It is neither an `InputError` nor an `OSError`, because the handlers of those skip one log and
    continue, whereas an outage must abort the run and leave every log to be read by the next one.
    """
