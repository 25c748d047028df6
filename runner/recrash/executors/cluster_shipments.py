"""The parcels that a client has packed, and which preparations use each."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from recrash.envs import Unsuited
from recrash.executors.cluster_messages import Assignment, Refusal
from recrash.executors.cluster_parcel import pack, parcel_key
from recrash.model.errors import CannotRun
from recrash.model.job import Environment, Prepared
from recrash.model.repro import Repro
from recrash.model.text import one_line

_MOST_UNUSED = 4  # kept in case the next arm needs the same files


@dataclass(eq=False, slots=True)
class Shipment:
    """One parcel of files, which many arms may share, and its state on the cluster."""

    name: str
    repro: Repro
    parcel: bytes
    waiting: deque[Assignment] = field(default_factory=deque)
    sent: int = 0  # assignments that are with workers
    asked: set[str | None] = field(default_factory=set)  # workers that were asked to prepare it
    has_parcel: set[str | None] = field(default_factory=set)  # workers
    refusals: dict[str | None, Refusal] = field(default_factory=dict)  # by worker
    environment: Environment | None = None  # of the first worker to be ready
    differing: set[str | None] = field(default_factory=set)  # hosts with another environment
    seconds: float = math.inf  # of one attempt, lately


class Shipments:
    """Packs each set of files once, and forgets those that nothing has used for a while."""

    def __init__(self, store: str | None, say: Callable[[str], None]) -> None:
        self.forgotten: deque[str] = deque(maxlen=32)  # the names of the latest
        self._store = store
        self._say = say
        self._names = map(str, itertools.count())
        self._by_key: dict[str, Shipment] = {}  # the most recently asked for last
        self._by_preparation: dict[str, Shipment] = {}

    def __iter__(self) -> Iterator[Shipment]:
        return iter(self._by_key.values())

    def for_repro(self, repro: Repro) -> Shipment:
        key = parcel_key(repro, self._store)
        self._by_key[key] = self._by_key.pop(key) if key in self._by_key else self._pack(repro)
        return self._by_key[key]

    def prepared(self, repro: Repro, shipment: Shipment, environment: Environment) -> Prepared:
        prepared = Prepared(repro, environment)
        self._by_preparation[prepared.id] = shipment
        return prepared

    def of(self, prepared: Prepared) -> Shipment:
        return self._by_preparation[prepared.made_from or prepared.id]

    def release(self, prepared: Prepared) -> list[str]:
        """Release a preparation, and return the names of the shipments that are then forgotten."""
        self._by_preparation.pop(prepared.id, None)
        used = set(self._by_preparation.values())
        unused = [key for key, shipment in self._by_key.items() if shipment not in used]
        names = [self._by_key.pop(key).name for key in unused[:-_MOST_UNUSED]]
        self.forgotten += names
        return names

    def _pack(self, repro: Repro) -> Shipment:
        withheld: list[str] = []
        parcel = pack(repro, self._store, withheld)
        if withheld:
            names = one_line(", ".join(withheld), 200)
            self._say(f"{one_line(repro.label)}: not sent, unless `files` names them: {names}")
        return Shipment(next(self._names), repro, parcel)


def refusal_of(shipment: Shipment) -> CannotRun:
    """Return the error for a shipment that no worker can run.

    It is Unsuited only if the repro is meant for none of the workers.
    """
    died = Refusal("whichever worker tried to prepare it died")
    refusal = min(shipment.refusals.values(), key=lambda each: each.unsuited, default=died)
    return (Unsuited if refusal.unsuited else CannotRun)(refusal.problem, refusal.cure)


def differing_versions(first: Environment, other: Environment) -> str:
    ours, theirs = ({"Python": each.version, **each.packages} for each in (first, other))
    names = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
    return one_line(", ".join(f"{name} {theirs.get(name, 'missing')}" for name in names), 200)
