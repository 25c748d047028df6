"""Which rank of a distributed job a process is, as its launcher's variables say."""

import json

from recrash.system import read_proc, status_field

# The first of each pair holds the rank. It counts only if the second is set too, since `RANK` alone
# could be anything.
_NUMBERS = (
    (b"RANK", b"WORLD_SIZE"),
    (b"OMPI_COMM_WORLD_RANK", b"OMPI_COMM_WORLD_SIZE"),
    (b"PMI_RANK", b"PMI_SIZE"),
    (b"PMIX_RANK", b"PMIX_NAMESPACE"),
)
_RANK_VARIABLES = (*(name for name, _ in _NUMBERS), b"LOCAL_RANK", b"TF_CONFIG")
_LEADING_TASKS = ("chief", "master", "worker")


def rank_of(pid: int) -> int | None:
    """Return the rank that a process was started as, or None if it only inherited one."""
    own = _variables(pid)
    if not own.keys() & set(_RANK_VARIABLES):
        return None
    parents = _variables(int(status_field(read_proc(f"{pid}/status"), b"PPid")))
    changed = {name for name in _RANK_VARIABLES if own.get(name) != parents.get(name)}
    changed |= {b"RANK"} if b"LOCAL_RANK" in changed else set()
    for name, beside in _NUMBERS:
        if name in changed and beside in own and own.get(name, b"").isdigit():
            return int(own[name])
    return _task_number(own.get(b"TF_CONFIG", b"")) if b"TF_CONFIG" in changed else None


def _variables(pid: int) -> dict[bytes, bytes]:
    text = read_proc(f"{pid}/environ")
    if b"RANK=" not in text and b"TF_CONFIG=" not in text:
        return {}
    return {name: value for name, _, value in (each.partition(b"=") for each in text.split(b"\0"))}


def _task_number(config: bytes) -> int | None:
    """Return a TensorFlow task's number, counting the chief, the workers and then the others."""
    try:
        given = json.loads(config)
        cluster, task = given["cluster"], given["task"]
        kinds = list(dict.fromkeys([*_LEADING_TASKS, *sorted(cluster), task["type"]]))
        before = kinds[: kinds.index(task["type"])]
        return sum(len(cluster.get(kind, ())) for kind in before) + int(task["index"])
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
