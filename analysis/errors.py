"""The error for input that cannot be used."""


class InputError(Exception):
    """A file or value that the user gave is unusable.

    The message names the file, the place and the remedy, and is shown without a traceback.
    """
