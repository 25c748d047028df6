"""Reads what the guard allocator knows of the block that a process died over. See guard.c."""

import os
import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

from recrash.capture import elf
from recrash.capture.snapshot import Snapshot
from recrash.model.crash import Block, NativeFrame, Origin, PythonFrame

LIBRARY = "librecrash_guard.so"
_ARENA = 2**36
_STATE, _BLOCK = struct.Struct("8Q"), struct.Struct("6Q16Q16Q")
_READ, _WRITE, _SECOND_FREE, _WRONG_FREE, _OVERWRITTEN = range(1, 6)
_MODES = ("after", "before", "padded")

NameCalls = Callable[[Sequence[int]], tuple[NativeFrame, ...]]
FindLine = Callable[[int, int], PythonFrame | None]  # from a frame's code and position


class _State(NamedTuple):
    arena: int
    page: int
    owners: int
    blocks: int
    mode: int
    only_size: int
    problem: int
    address: int


def blamed_block(
    snapshot: Snapshot, fault_address: int | None, name: NameCalls, line: FindLine
) -> Block | None:
    state = _state(snapshot)
    if not state:
        return None
    address = state.address if state.problem > _WRITE else fault_address or 0
    if not 0 <= address - state.arena < _ARENA or _MODES[state.mode] == "padded":
        return None
    # The page between two blocks guards both.
    near = filter(None, (_block(snapshot, state, address + n * state.page) for n in (0, 1)))
    fields = min(near, key=lambda b: max(b[0] - address, address - b[0] - b[1], 0), default=None)
    if not fields:
        return None
    (start, size, _, _, is_freed, _), made, freed = fields[:6], fields[6:22], fields[22:]

    def origin(words: Sequence[int]) -> Origin:
        return Origin(name([call for call in words[2:] if call]), line(*words[:2]))

    only = f" {size}" if state.only_size == size else ""
    side = "before" if address < start else "after"
    return Block(
        *_problem(state.problem, address - start, size, bool(is_freed)),
        size=size,
        allocated=origin(made),
        freed=origin(freed) if is_freed else None,
        setting=_MODES[state.mode] + only,
        setting_to_catch=f"{side} {size}" if state.problem == _OVERWRITTEN else None,
    )


def _problem(problem: int, offset: int, size: int, is_freed: bool) -> tuple[str, str]:
    block = f"a {size}-byte block" + " that was freed" * is_freed
    if problem == _SECOND_FREE:
        return "double free", f"a second free of a {size}-byte block"
    if offset < 0:
        kind, where = "heap underflow", f"{-offset} byte{'s' * (offset != -1)} before"
    else:
        distance, word = (offset, "inside") if offset < size else (offset - size, "past")
        kind, where = "heap overflow", f"{distance} byte{'s' * (distance != 1)} {word}"
    if problem == _WRONG_FREE:
        return "invalid free", f"a free of an address {where} {block}"
    if problem == _OVERWRITTEN:
        return kind, f"an earlier write {where} {block}"
    access = {_READ: "a read", _WRITE: "a write"}.get(problem, "an access")
    return (
        "use after free" if is_freed and 0 <= offset < size else kind,
        f"{access} {where} {block}",
    )


def _state(snapshot: Snapshot) -> _State | None:
    for module in snapshot.space.modules:
        if os.path.basename(module.path) == LIBRARY:
            offset = elf.exports(module.path).get("recrash_guard")
            raw = snapshot.read(module.start + offset, _STATE.size) if offset else b""
            return _State(*_STATE.unpack(raw)) if any(raw) and len(raw) == _STATE.size else None
    return None


def _block(snapshot: Snapshot, state: _State, address: int) -> tuple[int, ...] | None:
    owner = snapshot.read(state.owners + (address - state.arena) // state.page * 4, 4)
    index = int.from_bytes(owner, "little")
    raw = snapshot.read(state.blocks + index * _BLOCK.size, _BLOCK.size)
    return _BLOCK.unpack(raw) if index and len(raw) == _BLOCK.size else None
