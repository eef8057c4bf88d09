"""The exception type of user-facing errors."""


class InputError(Exception):
    """An invalid file, image or setting. The one-line message names the input and the cause."""


def describe_error(error: Exception) -> str:
    return (
        f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
    )
