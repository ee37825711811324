"""Says whose rules an unexpected exception came from, so that only that one is set aside.

Code that applies the rules of one generation, or the triggers of one jobnet, runs inside a
`Blame`. An exception that is no refusal and no fault of the store leaves it as a `RuleFault`. The
engine then undoes the input, sets the culprit aside, and handles the input again without it.
"""

from types import TracebackType

from engine.model.errors import JobnetError


class RuleFault(Exception):
    """A bug has shown itself. The original exception is the `__cause__`."""

    def __init__(self, jobnet: str, generation: int) -> None:
        super().__init__(f"in the rules of {jobnet}")
        self.jobnet = jobnet
        self.generation = generation  # its id; 0 if the jobnet's triggers are at fault


class Blame:
    """A context manager. Where several are nested, the innermost names the culprit."""

    __slots__ = ("_generation", "_jobnet")

    def __init__(self, jobnet: str, generation: int = 0) -> None:
        self._jobnet = jobnet
        self._generation = generation

    def __enter__(self) -> None:
        pass

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is None or isinstance(error, JobnetError | RuleFault):
            return
        if isinstance(error, Exception):
            raise RuleFault(self._jobnet, self._generation) from error
