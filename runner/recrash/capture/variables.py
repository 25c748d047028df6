"""A Python frame's variables, read from memory, so that none of the program's code runs."""

import struct
from collections.abc import Callable, Iterator

from recrash.capture.cpython_layout import Layout

MOST_VARIABLES = 40  # of a frame
_MOST_ITEMS, _MOST_CHARACTERS, _MOST_ENTRIES = 6, 200, 5000
_NOT_DATA = ("module", "function", "type", "builtin_function_or_method", "ABCMeta", "_Feature")


class Unreadable(Exception):
    pass


class Objects:
    """Reads the interpreter's objects. `read` raises Unreadable."""

    def __init__(self, read: Callable[[int, int], bytes], layout: Layout) -> None:
        self._bytes, self._layout = read, layout

    def word(self, address: int) -> int:
        return int.from_bytes(self._bytes(address, 8), "little")

    def text(self, address: int, most: int = 1 << 20) -> str | None:
        header = self._bytes(address, 40)
        length, state = int.from_bytes(header[16:24], "little"), header[32]
        width, compact, is_ascii = state >> 2 & 7, state & 32, state & 64
        encoding = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}.get(width)
        if not compact or encoding is None:
            return None
        start = self._layout.ascii_text if is_ascii else self._layout.wide_text
        return self._bytes(address + start, min(length, most) * width).decode(encoding, "replace")

    def variables(self, frame: int, is_module: bool) -> Iterator[tuple[str, str]]:
        for name, address in self.globals(frame) if is_module else self._locals(frame):
            try:
                if address & 3 == 3 or not name or name.startswith("__"):
                    continue  # 3.14 keeps some numbers in the pointer itself
                address &= ~7
                if address and self._type(address) == "cell":
                    address = self.word(address + 16)
                if address and self._type(address) not in _NOT_DATA:
                    yield name, self._shown(address, depth=0)
            except Unreadable:
                continue

    def _locals(self, frame: int) -> Iterator[tuple[str | None, int]]:
        layout = self._layout
        names = self.word((self.word(frame + layout.code) & ~7) + layout.local_names)
        first = 32 if layout.minor >= 14 else 24
        for index in range(min(self.word(names + 16), MOST_VARIABLES)):
            name = self.text(self.word(names + first + 8 * index))
            yield name, self.word(frame + layout.locals + 8 * index)

    def globals(self, frame: int) -> list[tuple[str | None, int]]:
        """Return the names and addresses of a frame's globals, the latest first.

        A script's loop comes after its settings, so its variables are the latest.
        """
        keys = self.word(self.word(frame + self._layout.globals) + 32)
        if self._layout.minor >= 11:
            _, index_bits, kind = self._bytes(keys + 8, 3)
            count, start = self.word(keys + 24), keys + 32 + (1 << index_bits)
            size = 16 if kind else 24
        else:
            slots, count, size = self.word(keys + 8), self.word(keys + 32), 24
            start = keys + 40 + slots * (1 if slots <= 0xFF else 2 if slots <= 0xFFFF else 4)
        entries = self._bytes(start, min(count, _MOST_ENTRIES) * size)
        pairs = [entry[-2:] for entry in struct.iter_unpack(f"{size // 8}Q", entries)]
        return [(self.text(key), value) for key, value in reversed(pairs) if key and value]

    def _type(self, address: int) -> str:
        return self._name_of(self.word(address + 8))

    def _name_of(self, kind: int) -> str:
        name = self.word(kind + 24)
        room = 4096 - name % 4096  # the next page may not be there
        raw = self._bytes(name, min(room, 100))
        raw += b"" if b"\0" in raw else self._bytes(name + len(raw), 100)
        return raw.partition(b"\0")[0].decode("utf-8", "replace")

    def _shown(self, address: int, depth: int) -> str:
        kind = self._type(address)
        if kind in ("int", "bool"):
            number = self._integer(address)
            return "<int>" if number is None else repr(bool(number) if kind == "bool" else number)
        if kind in ("float", "numpy.float64", "numpy.int64"):
            form = "q" if kind == "numpy.int64" else "d"
            return repr(struct.unpack(form, self._bytes(address + 16, 8))[0])
        if kind == "str":
            return cut(self.text(address, _MOST_CHARACTERS + 1) or "")
        if kind in ("list", "tuple") and depth < 2:
            return self._sequence(address, kind, depth)
        if kind in ("dict", "bytes", "bytearray", "list", "tuple"):
            return f"<{kind} of {self.word(address + 16)}>"
        if kind == "numpy.ndarray":
            count, sizes = self.word(address + 24) & 0xFF, self.word(address + 32)
            shape = struct.unpack(f"{count}q", self._bytes(sizes, 8 * count))
            dtype = self._name_of(self.word(self.word(address + 56) + 16)).rpartition(".")[2]
            return f"<ndarray {shape} {dtype}>"
        return "None" if kind == "NoneType" else f"<{kind}>"

    def _integer(self, address: int) -> int | None:
        tag = int.from_bytes(self._bytes(address + 16, 8), "little", signed=True)
        count, is_negative = (
            (tag >> 3, tag & 3 == 2) if self._layout.minor >= 12 else (abs(tag), tag < 0)
        )
        if not 0 <= count <= 4:
            return None
        digits = struct.unpack(f"{count}I", self._bytes(address + 24, 4 * count))
        return sum(digit << 30 * n for n, digit in enumerate(digits)) * (-1 if is_negative else 1)

    def _sequence(self, address: int, kind: str, depth: int) -> str:
        count = self.word(address + 16)
        in_place = address + (32 if self._layout.minor >= 14 else 24)
        first = self.word(address + 24) if kind == "list" else in_place
        items = [
            self._shown(self.word(first + 8 * n), depth + 1) for n in range(min(count, _MOST_ITEMS))
        ]
        items += [f"… {count} in all"] if count > _MOST_ITEMS else []
        return ("[{}]" if kind == "list" else "({})").format(", ".join(items))


def cut(text: str) -> str:
    """Return the repr of a text, cut at a space if it is long.

    A cut inside a word could leave half of a secret, which would not be recognised.
    """
    if len(text) <= _MOST_CHARACTERS:
        return repr(text)
    return repr(text[:_MOST_CHARACTERS].rpartition(" ")[0] + "…")
