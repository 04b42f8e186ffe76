"""The failures a user can act on. Each message names the cause and, where known, the fix."""


class SpinpercError(Exception):
    """Base of every error that is shown as one message, with no traceback."""


class InputError(SpinpercError, ValueError):
    """A parameter, file or request is wrong, or is past a stated limit."""


class NotFoundError(InputError):
    """A name or reference matches nothing in the store."""


class DamagedError(SpinpercError):
    """A stored object was truncated, altered or missing. Running its stage again remakes it."""


class StoreError(SpinpercError):
    """The store refuses, or lost something that cannot be remade. Retrying will not help."""


class UnavailableError(SpinpercError):
    """The store or a service cannot be reached. It may come back."""


class OverloadedError(SpinpercError):
    """A service's queue is full."""


class CancelledError(SpinpercError):
    """The caller gave up on this work."""
