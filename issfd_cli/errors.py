"""What the library raises. Every message is one line that names the cause."""


class IssfdError(Exception):
    """Base of every expected failure."""


class InputError(IssfdError):
    """A source can't be read, or is past a stated limit."""


class OutputError(IssfdError):
    """A destination can't be written, or an encoder can't be used."""


class SettingsError(IssfdError, ValueError):
    """A setting is out of range or contradicts another."""


class WeightsError(IssfdError):
    """Weights can't be found, fetched or trusted."""


class DeviceError(IssfdError):
    """The requested device is missing or out of memory."""


class TrainingError(IssfdError):
    """Training can't start or go on."""


class IssfdWarning(UserWarning):
    """The work goes on, but not in the way that the user would expect."""
