"""The ways in which a call on another host can fail."""


class HostError(Exception):
    """A call brought no answer. It may have been carried out, unless the error is `lasting`.

    A lasting error needs a person: an unknown host key, a refused login, a missing Python.
    """

    def __init__(self, message: str, lasting: bool = False) -> None:
        super().__init__(message)
        self.lasting = lasting


class HostFault(HostError):
    """The host was reached, and the function failed there."""


class HostShortage(HostError):
    """That host or this machine has no process, descriptor or memory to spare for the call."""
