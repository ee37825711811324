"""An operator who sits down at any of the machines, and at another when that one fails them."""

import time
from contextlib import closing, suppress

from engine.api.client import Client, LostEngine, NoEngine
from engine.api.queries import GetGeneration
from engine.model.errors import JobnetError
from tests.service.crashes.faults.operators import RandomOperator

_BETWEEN_TURNS = 0.25
_FOR_A_STANDBY_TO_FOLLOW = 60.0


class RoamingClient:
    """It believes a plain refusal, unless the same command may have reached an engine before."""

    def __init__(self, sites, random):
        self._sites = sites
        self._random = random
        self._in_doubt = set()  # request ids

    def _any(self):
        return closing(Client(self._random.choice(self._sites).folders))

    def ask(self, query):
        with self._any() as client:
            return client.ask(query)

    def tell(self, command, note, request_id):
        """Raises `NoEngine` if it is to be sent again."""
        try:
            with self._any() as client:
                return client.tell(command, note, request_id)
        except JobnetError as error:
            if isinstance(error, LostEngine) or "`jobnet audit`" in str(error):
                self._in_doubt.add(request_id)
            is_outage = "database" in str(error) or "`jobnet audit`" in str(error)
            if is_outage and request_id in self._in_doubt:
                raise NoEngine(str(error)) from None
            raise

    def close(self):
        pass


class RoamingOperator(RandomOperator):
    def __init__(self, sites, random):
        super().__init__(RoamingClient(sites, random), random, _BETWEEN_TURNS)

    def let_all_finish_at(self, site, patience):
        """`site` is the active engine's. A standby may have shown an end from before a rerun."""
        self._client = Client(site.folders)
        started = [view for view in site.history() if not view.monitor and not view.scheduled]
        self._steered = [view.target() for view in started if not view.has_ended]
        self.let_all_finish(patience)

    def _start(self, jobnet):
        """A jobnet times out around a job that has ended on a machine that is cut off."""
        return None if jobnet == "timed" else super()._start(jobnet)

    def _view(self, target):
        """A standby may not know the generation yet."""
        give_up = time.monotonic() + _FOR_A_STANDBY_TO_FOLLOW
        while time.monotonic() < give_up:
            with suppress(JobnetError):
                return self._client.ask(GetGeneration(target))
            time.sleep(0.05)
        return None
