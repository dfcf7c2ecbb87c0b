"""The workers of a Dask cluster."""

import logging
import secrets
import sys
import threading
import warnings
import weakref
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from typing import TYPE_CHECKING, Any

from likespec.problems import Place, mistake
from likespec.workers.digest import code_version
from likespec.workers.parcel import Parcel, WorkersLost, perform

if TYPE_CHECKING:
    from distributed import Client

_CONNECTION_TIMEOUT = 10  # seconds
_PLACE = Place("--scheduler")
_one_at_a_time = threading.Lock()  # a worker may have several threads, but a model's caches are not made for them


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise mistake(_PLACE, "a cluster needs Dask", "install it with: pip install distributed") from None
        try:
            self._client = Client(address, timeout=_CONNECTION_TIMEOUT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise mistake(_PLACE, f"no Dask scheduler answers at '{address}': {error}") from None
        self.close = weakref.finalize(self, _leave, self._client)
        versions = self._client.run(code_version, on_error="return")
        for worker, version in versions.items():
            _check_version(f"the worker at {worker}", version, code_version())
        if not versions:
            print(f"likespec: the scheduler at {address} has no workers yet; long work waits for them", file=sys.stderr)

    def results(self, parcel: Parcel, tasks: Mapping[int, Any]) -> Iterator[tuple[int, Any]]:
        """Numbered results, as they finish. Dask gives the tasks of a worker that dies to the others."""
        from distributed import KilledWorker, as_completed

        client, name = self._client, f"likespec-{secrets.token_hex(8)}"
        try:
            with warnings.catch_warnings():
                # Scattering, which Dask advises for large data, would lose the parcel with the worker that holds it.
                warnings.filterwarnings("ignore", "Sending large graph")
                sent = client.submit(_unchanged, parcel, key=f"{name}-parcel")
            # Dask looks for its own keys and calls inside tuples and lists, so each task travels in a closed box.
            boxes = [_Box(number, task, code_version()) for number, task in tasks.items()]
            futures = client.map(_perform, boxes, key=[f"{name}-{number}" for number in tasks], parcel=sent)
            for future in as_completed(futures, loop=client.loop):
                yield future.result()
        except KilledWorker:
            raise WorkersLost("one task ended several Dask workers, as happens when their memory runs out") from None
        except (CancelledError, OSError):
            raise WorkersLost("the connection to the Dask scheduler was lost; run again to go on") from None


def _leave(client: "Client") -> None:
    """A client that is still trying to reach a lost scheduler logs a traceback when it is closed."""
    logger = logging.getLogger("distributed.client")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        client.close()
    finally:
        logger.disabled = was_disabled


class _Box:
    def __init__(self, number: int, task: Any, version: str) -> None:
        self.number, self.task, self.version = number, task, version


def _unchanged(parcel: Parcel) -> Parcel:
    return parcel


def _perform(box: _Box, parcel: Parcel) -> tuple[int, Any]:
    _check_version("a worker that joined the cluster", code_version(), box.version)
    with _one_at_a_time:
        return box.number, perform(parcel, box.task)


def _check_version(worker: str, theirs: object, ours: str) -> None:
    if theirs != ours:
        state = f"has likespec {theirs}" if isinstance(theirs, str) else f"cannot load likespec ({theirs})"
        raise mistake(_PLACE, f"{worker} {state}, but this is likespec {ours}", "install the same version everywhere")
