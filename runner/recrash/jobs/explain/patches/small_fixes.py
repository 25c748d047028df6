"""Patches of one call: a port, an encoding, an unfilled array, a second reading of the clock."""

import ast
from collections.abc import Iterator

from recrash.jobs.explain.patches.target import Candidate, Target, candidate
from recrash.jobs.explain.source.syntax import calls_in, name_of, number_in

_READINGS = ("now", "utcnow", "today", "time")


def bind_any_port(target: Target) -> Iterator[Candidate]:
    """Yield an edit that binds port 0, and asks the socket wherever else the number was used."""
    file, node = target.file, target.node
    for call in calls_in(node) if target.cause.factor == "busy_port" else ():
        address = call.args[0] if call.args else None
        if not (isinstance(address, ast.Tuple) and (port := number_in(address.elts[-1]))):
            continue
        if isinstance(call.func, ast.Attribute) and call.func.attr == "bind":
            asked = f"{file.text(call.func.value)}.getsockname()[1]"
        elif isinstance(node, ast.Assign):
            is_a_socket = name_of(call) == "create_server"
            part = "getsockname()" if is_a_socket else "server_address"
            asked = f"{file.text(node.targets[0])}.{part}[1]"
        else:
            continue
        scope = ast.walk(target.function or file.tree)
        uses = [each for each in scope if isinstance(each, ast.Constant) and each.value == port]
        changes = [file.replacing(u, "0" if u is address.elts[-1] else asked) for u in uses]
        yield from candidate("bind port 0", file, changes)


def give_the_encoding(target: Target) -> Iterator[Candidate]:
    """Yield an edit that passes `encoding="utf-8"` to the call that opens text."""
    file = target.file
    for call in calls_in(target.node) if target.cause.factor == "locale" else ():
        if name_of(call) in ("open", "read_text", "write_text"):
            given: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
            change = (
                file.after(given[-1], ', encoding="utf-8"')
                if given
                else file.replacing(call, f'{file.text(call.func)}(encoding="utf-8")')
            )
            yield from candidate("give the encoding", file, [change])


def fill_with_zeros(target: Target) -> Iterator[Candidate]:
    """Yield an edit that calls `zeros` in the place of `empty`."""
    file = target.file
    for call in calls_in(target.node) if target.cause.factor == "empty_arrays" else ():
        if isinstance(call.func, ast.Attribute) and "empty" in call.func.attr:
            zeros = f"{file.text(call.func.value)}.{call.func.attr.replace('empty', 'zeros')}"
            yield from candidate("fill it with zeros", file, [file.replacing(call.func, zeros)])


def read_the_clock_once(target: Target) -> Iterator[Candidate]:
    """Yield an edit that keeps the first reading of the clock, and reuses it in the same block."""
    file = target.file
    if target.cause.factor != "clock":
        return
    block = [each for each in file.block_of(target.node) if not hasattr(each, "body")]
    names = {
        node.id for node in ast.walk(target.function or file.tree) if isinstance(node, ast.Name)
    }
    for reading in (call for call in calls_in(target.node) if name_of(call) in _READINGS):
        text, name = file.text(reading), "now" if "now" not in names else "first_reading"
        alike = [(s, c) for s in block for c in calls_in(s) if file.text(c) == text]
        if len(alike) > 1:
            first = file.lines_before(alike[0][0], [f"{name} = {text}"])
            changes = [first, *(file.replacing(call, name) for _, call in alike)]
            yield from candidate("read the clock once", file, changes)
