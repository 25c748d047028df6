"""The line that names a Python exception, and how far its message runs."""

from recrash.model.crash import Crash, Kind
from recrash.model.patterns import regex
from recrash.parse.finding import Lines, indent, next_text
from recrash.parse.python.frames import python_frame

_RAISED = regex(r"([A-Za-z_][\w.]{0,200}+(?:<locals>[\w.]*+)*+)(?:(:)(?: ++(.*)|$)|$)")
_USUAL_NAME = regex(
    r"(?:Error|Exception|ExceptionGroup|Interrupt|SystemExit|StopIteration|StopAsyncIteration"
    r"|GeneratorExit|NotFound|DoesNotExist|Timeout|TimeoutExpired|[a-z\d]\.(?:gai)?error)$"
)
_PROSE = regex(
    r"[A-Z_\d]++|Error|Note|Hint|Warning|Info|Output|Done|Thanks|Aborted|Killed|Terminated"
    r"|None|True|False|Traceback|Epoch|Message|Arguments"
)
_RAY_TASK = regex(r"^(?:ray\.exceptions\.)?RayTaskError\((\w++)\)")
_RAISED_INSIDE = regex(r"Caught \w++ in |Original Traceback|Exception encountered when|ray::")
USER_CODE = regex(r"in (?:user|converted) code:")
GRAPH_ERROR = regex(r"Graph execution error|\d root error\(s\) found")
_MOST_LINES = 600


def exception_line(text: str, named: str | None = None, any_name: bool = False) -> Crash | None:
    """Read a line such as `KeyError: 'a'`.

    The message is None without a colon, and empty when it starts on a later line.
    """
    found = _RAISED.match(_RAY_TASK.sub(r"\1", text, count=1) if "RayTask" in text else text)
    if not found:
        return None
    name = found[1]
    last = name.rpartition(".")[2]
    if any_name:
        is_class = last[:1].isupper() or ("." in name and bool(found[2])) or name == "error"
        is_class = is_class and not _PROSE.fullmatch(name)
    else:
        is_class = last == named or (name != "Error" and bool(_USUAL_NAME.search(name)))
    # A notebook prints a class without its module, and OpenCV's is called `error`.
    if not (is_class or text.startswith("error: OpenCV(")):
        return None
    return Crash(Kind.EXCEPTION, name, (found[3] or "") if found[2] else None)


def message_end(lines: Lines, number: int, first_line: str) -> int:
    """Return the number of the line after a message's last.

    Nothing marks the end, so a plain message keeps only the indented lines under it.
    """
    if USER_CODE.search(first_line) or _RAISED_INSIDE.match(first_line):
        return _inner_exception_end(lines, number, first_line)
    if GRAPH_ERROR.search(first_line):
        return _graph_error_end(lines, number)
    end = number + 1
    if "ChildFailedError" in lines[number]:
        return _launchers_report_end(lines, number)
    if not first_line:
        at, text = next_text(lines, end)
        if text.startswith("Traceback (most") or "Process " in text[:20]:
            return _inner_exception_end(lines, number, first_line)
        end = at + 1 if text and not _starts_another(text) else end
    limit = min(end + 20, len(lines))
    while end < limit and indent(lines[end]) > indent(lines[number]) and lines[end].strip():
        if python_frame(lines[end].strip()):
            break
        end += 1
    return end


def _launchers_report_end(lines: Lines, number: int) -> int:
    """Return the line after the list of workers' exits that torchrun prints between two rules."""
    rules = (n for n in range(number, min(number + _MOST_LINES, len(lines))) if "=====" in lines[n])
    opening, closing = next(rules, None), next(rules, None)
    if opening is None or opening > number + 3:
        return number + 1
    return closing + 1 if closing else min(opening + 40, len(lines))


def _starts_another(text: str) -> bool:
    return text.startswith(("Traceback (most", "During handling", "The above exception", "---"))


def _inner_exception_end(lines: Lines, number: int, first_line: str) -> int:
    if first_line.startswith("Exception encountered"):
        at, text = next_text(lines, number + 1)
        if not USER_CODE.search(text):
            return at + 1 if text else number + 1
    last_frame = number
    for at in range(number + 1, min(number + _MOST_LINES, len(lines))):
        text = lines[at].strip()
        if python_frame(text):
            last_frame = at
        elif raised := exception_line(text):
            inner = raised.message or ""
            if not USER_CODE.search(inner) and not _RAISED_INSIDE.match(inner):
                return at + 1
            if inner.startswith("Exception encountered"):
                following, text = next_text(lines, at + 1)
                if not USER_CODE.search(text):
                    return following + 1
        if at - last_frame > 12:
            break
    return last_frame + 1


def _graph_error_end(lines: Lines, number: int) -> int:
    last = number
    for at in range(number + 1, min(number + _MOST_LINES, len(lines))):
        text = lines[at].strip()
        if "[Op:" in text:
            return at + 1
        if python_frame(text) or text.startswith(("Detected at", "Node: ", "[[", "(0) ")):
            last = at
        elif at - last > 8 or text.startswith(("During handling", "The above exception")):
            break
    if lines[last].strip().startswith(("[[", "(0) ")):
        return last + 1
    at, text = next_text(lines, last + 1)
    return at + 1 if text and not _starts_another(text) else last + 1
