"""Finds the code in a bug report: in blocks, transcripts and `python -c`, or among sentences."""

import ast
import re
import shlex
import sys
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from recrash.model.crash import Crash
from recrash.model.patterns import regex
from recrash.parse.formats import read_text

_FENCE = regex(r"\s*+(?:```|~~~++ ?[\w+-]*+\s*+$)")  # a traceback underlines with ~~~^^^
_INLINE = regex(r"(?m)^ *+(`{1,3}+)([^`\n]++)\1 *+$")
_FOR_A_SHELL = regex(r"(?m)^(?=[!%]\w|i?python[\d.]*+ *+$)")
_PROMPT = regex(r"(?m)^ *+(?:>>>|In ?\[[\d ]*+\]:)(?: |$)(.*+)((?:\n *+\.{3,4}:?(?: .*+|$))*+)")
_GOES_ON = regex(r"(?m)^ *+\.{3,4}:?(?: |$)")
_DASH_C = regex(
    r"""\bpython[\d.]*+(?: -(?:X \S++|[A-Za-bd-z]++))*+ -c ("(?:[^"\\]|\\.)*+"|'[^']*+')"""
)
_UNTIL_A_PROMPT = regex(r"```|\n[^\n]{0,80}?(?:\$ |\bpython[\d.]*+ -)")
_STARTS_CODE = regex(r"(?:import \w|from [\w.]++ import )")
_STARTS_OUTPUT = regex(r"Traceback \(most|-{20}|Segmentation fault|Fatal Python|\w++Error: ")
_SENTENCE = regex(r"[^\s=(){}\[\]]++(?: [^=]++)?")
_MOST_MENDED = 12
_MOST_LINES = 2000
_SHOWS_AN_ERROR = regex(r"(?m)^\s*+(?:Traceback \(most|[\w.]*(?:Error|Exception)\b)")


@dataclass(frozen=True)
class Piece:
    source: str
    introduction: str = ""  # the last line of text before it
    output: str = ""  # what is shown right after it, in its block or in the next


def pieces_in(text: str, failure: Crash | None) -> list[Piece]:
    """Return the blocks of a report that are Python, in order."""
    commands = (
        Piece(shlex.split(found[1])[0], output=_UNTIL_A_PROMPT.split(text[found.end() :][:4000])[0])
        for found in _DASH_C.finditer(text)
    )
    inline = (Piece(found[2]) for found in _INLINE.finditer(text))
    for blocks in ([*_blocks(text), *commands], map(Piece, _among_sentences(text)), inline):
        pieces: dict[str, Piece] = {}
        read = [(block, _as_code(block.source, failure)) for block in blocks]
        for (block, code), (following, more) in pairwise([*read, (Piece(""), None)]):
            if code:
                rest = [line for line in block.source.split("\n") if line.strip() not in code]
                output = "\n".join([block.output, *rest, "" if more else following.source])
                pieces.setdefault(code, Piece(code, block.introduction, output))
        if pieces:
            return [*pieces.values()]
    return []


def blocks_with_errors(text: str) -> str:
    """Return the blocks that show an error, each with the line that introduces it."""
    shown = (block for block in _blocks(text) if _SHOWS_AN_ERROR.search(block.source))
    return "\n".join(f"{block.introduction}\n{block.source}" for block in shown)


def _blocks(text: str) -> list[Piece]:
    fenced: list[tuple[str, list[str]]] = []
    is_inside, said = False, ""
    for line in text.split("\n"):
        if _FENCE.match(line) and line.count("```") < 2:
            is_inside = not is_inside
            fenced += [(said, [])] if is_inside else []
            said = ""
        elif is_inside:
            fenced[-1][1].append(line)
        else:
            said = line.strip() or said
    if fenced:
        return [Piece("\n".join(lines), said) for said, lines in fenced]
    if _PROMPT.search(text):
        return [Piece(text)]
    indented = re.findall(r"(?m)^(.*+)\n\n++((?:(?: {4}|\t)[^\n]*+\n++)++)", text + "\n")
    return [Piece(block, said) for said, block in indented]


def _among_sentences(text: str) -> Iterator[str]:
    """Yield the code amid prose: from the first import, for as long as it is Python."""
    lines = text.split("\n")[:_MOST_LINES]
    start = next((n for n, line in enumerate(lines) if _STARTS_CODE.match(line)), len(lines))
    for end in range(min(len(lines), start + 200), start, -1):
        if parsed("\n".join(lines[start:end])):
            yield "\n".join(lines[start:end])
            return


def _as_code(block: str, failure: Crash | None) -> str | None:
    source = textwrap.dedent(block).strip("\n")
    if typed := list(_typed(source, failure)):
        source = "\n".join([*_above_the_prompts(source), *typed])
    source = _without_sentences(_FOR_A_SHELL.sub("# ", source))
    tree = parsed(source)
    return source if tree and _does_something(tree, bool(typed)) else None


def _above_the_prompts(transcript: str) -> list[str]:
    """Return the code above a transcript's first prompt, unless it is a banner or other output."""
    above = _PROMPT.split(transcript)[0].strip("\n")
    tree = parsed(above)
    return [above] if tree and _does_something(tree, was_typed=False) else []


def _typed(transcript: str, failure: Crash | None) -> Iterator[str]:
    """Yield the statements of a transcript, ready for a script.

    A prompt outlives an error and a script does not, so a statement that raised another error
    becomes a comment.
    """
    parts = _PROMPT.split(transcript)[1:]
    name = (failure.type or "").rpartition(".")[2] if failure else ""
    message = (failure.message or "").partition("\n")[0][:60] if failure else ""
    for first, rest, output in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        statement = _as_typed(first + _GOES_ON.sub("", rest))
        is_another = _SHOWS_AN_ERROR.search(output) and not (name in output and message in output)
        yield textwrap.indent(statement, "# ") if is_another and not _is_cut(output) else statement


def _is_cut(output: str) -> bool:
    """Tell whether an output's traceback ends before the line that names the error."""
    return any(not crash.type for crash in read_text(output, pasted=True)[:1])


def _as_typed(statement: str) -> str:
    """Make a statement print its value as a prompt would, since the printing may be what fails."""
    tree = parsed(statement)
    is_value = tree and len(tree.body) == 1 and isinstance(tree.body[0], ast.Expr)
    is_quiet = "#" in statement or statement.startswith("print") or statement.endswith(";")
    return f"print(repr({statement.strip()}))" if is_value and not is_quiet else statement


def _without_sentences(source: str) -> str:
    """Return the source with its sentences made comments, and without the output at its end."""
    lines = source.split("\n")[:_MOST_LINES]
    end = next((n for n, line in enumerate(lines) if _STARTS_OUTPUT.match(line)), len(lines))
    lines = lines[:end]
    for _ in range(_MOST_MENDED if any(map(_STARTS_CODE.match, lines)) else 0):
        number = _error_line("\n".join(lines))
        if not number or number > len(lines) or not _SENTENCE.fullmatch(lines[number - 1]):
            break
        lines[number - 1] = f"# {lines[number - 1]}"
    return "\n".join(lines).rstrip()


def _does_something(tree: ast.Module, was_typed: bool) -> bool:
    """Tell whether the code is a program, and not output that happens to parse.

    Output is often valid Python too: `KeyError: 'a'`, `numpy==1.26` or `array([1, 2])`.
    """
    nodes = list(ast.walk(tree))
    defines = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    if was_typed or any(isinstance(node, (*defines, ast.Assert)) for node in nodes):
        return True
    if not all(isinstance(node, (ast.Expr, ast.AnnAssign)) for node in tree.body):
        return bool(calls)
    outermost = (node.value for node in tree.body if isinstance(node, ast.Expr))
    return any(isinstance(call, ast.Call) and not _is_a_repr(call) for call in outermost)


def _is_a_repr(call: ast.Call) -> bool:
    name = ast.unparse(call.func)
    is_value = re.fullmatch(
        r"(?:\w+\.)?(?:\w*array|[Tt]ensor|dtype|Size|u?int\d+|float\d+|\w*Index)", name
    )
    has_names = any(isinstance(argument, ast.Name) for argument in call.args)
    return bool(is_value) or (name[:1].isupper() and "." not in name and not has_names)


def _tree_or_error_line(source: str) -> ast.Module | int:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            return getattr(error, "lineno", None) or sys.maxsize


def _error_line(source: str) -> int | None:
    return found if isinstance(found := _tree_or_error_line(source), int) else None


def parsed(source: str) -> ast.Module | None:
    """Return the syntax tree of the source, or None if it is not Python."""
    return None if isinstance(found := _tree_or_error_line(source), int) else found
