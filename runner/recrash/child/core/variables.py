"""Summarises the variables of a traceback's frames, without running the program's code."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any
else:
    Any = object  # importing `typing`, or even `__future__`, would slow every attempt

_MOST_FRAMES, _MOST_VARIABLES, _MOST_ITEMS, _MOST_CHARACTERS = 60, 40, 6, 200
_NOT_DATA = ("module", "function", "builtin_function_or_method", "_Feature")
_ARRAY_LIBRARIES = ("numpy", "tensorflow", "torch", "pandas", "jax", "jaxlib")


def of_traceback(entry: Any) -> Any:
    """Return a traceback's frames, innermost first, and the names and values in each."""
    entries = []
    while entry:
        entries.append(entry)
        entry = entry.tb_next
    frames, values = [], []
    for entry in entries[: -_MOST_FRAMES - 1 : -1]:
        code, names = entry.tb_frame.f_code, entry.tb_frame.f_locals
        is_plain = type(names).__name__ in ("dict", "FrameLocalsProxy")
        pairs = list(names.items())[:: -1 if code.co_name == "<module>" else 1] if is_plain else []
        frames.append((code.co_name, code.co_filename, entry.tb_lineno))
        data = [pair for pair in pairs if _is_data(*pair)][:_MOST_VARIABLES]
        values.append([(name, _shown(value, 0)) for name, value in data])
    return frames, values


def _is_data(name: Any, value: Any) -> bool:
    is_code = issubclass(type(value), type) or type(value).__name__ in _NOT_DATA
    return type(name) is str and not name.startswith("__") and not is_code


def _shown(value: Any, depth: int) -> str:
    kind = type(value)
    if value is None or kind in (bool, float) or (kind is int and abs(value) < 2**120):
        return repr(value)
    if kind is str:  # cut at a space, since half of a secret would not be recognised
        is_long = len(value) > _MOST_CHARACTERS
        return repr(value[:_MOST_CHARACTERS].rpartition(" ")[0] + "…" if is_long else value)
    if kind in (list, tuple) and depth < 2:
        items = [_shown(item, depth + 1) for item in value[:_MOST_ITEMS]]
        items += [f"… {len(value)} in all"] if len(value) > _MOST_ITEMS else []
        return ("[{}]" if kind is list else "({})").format(", ".join(items))
    if kind in (dict, set, bytes, bytearray, list, tuple):
        return f"<{kind.__name__} of {len(value)}>"
    if kind.__module__ == "pathlib" or kind.__module__ == "pathlib._local":
        return _shown(str(value), depth)
    if str(kind.__module__).partition(".")[0] in _ARRAY_LIBRARIES:
        try:
            shape, dtype = tuple(value.shape), getattr(value, "dtype", "")
            if kind.__module__ == "numpy" and not shape and value.dtype.kind in "biuf":
                return repr(value.item())
            text = f"<{kind.__name__} {shape} {getattr(dtype, 'name', dtype)}".rstrip()
            device = "" if kind.__module__ == "numpy" else str(getattr(value, "device", ""))
            return f"{text} on {device.rpartition('device:')[2]}>" if device else f"{text}>"
        except Exception:
            pass
    return f"<{kind.__name__}>"
