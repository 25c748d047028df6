"""The scripts that a report's pieces of code make up, and which is likeliest to fail."""

import ast
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter

from recrash.model.crash import Crash
from recrash.model.patterns import regex
from recrash.parse.issue.code import Piece, parsed, pieces_in
from recrash.parse.issue.failure import read_report
from recrash.parse.issue.names import defined_names, implied_imports, imported, undefined_names

_MOST_PIECES = 20
_WORKS = regex(r"(?i)\b(?:works?|working|worked|fine|ok|succeeds|work-?around|expected|fix)\b")
_FAILS = regex(r"(?i)n't\b|\b(?:not|fail|crash|seg|rais|error|break|broke|throw|abort|reproduc)")
_DOES_NOT_FAIL = regex(
    r"(?i)(?:n't|\bnot|\bno)(?: (?:produce|cause|give|trigger|get|an?|any))*+"
    r" (?:fail|crash|seg|rais|error|throw|abort)"
)
_BELOW_A_FRAME = regex(r'(?m)File "[^"\n]*+", line \d++.*+\n *+(.++)|^-++> ?\d++ ++(.++)')


@dataclass(frozen=True)
class Script:
    source: str
    imports: tuple[str, ...]  # the top-level modules that are not Python's own
    added: tuple[str, ...]  # lines that the report left out
    undefined: tuple[str, ...]  # names that nothing in the report accounts for


def scripts_in(text: str, failure: Crash | None, packages: Collection[str]) -> tuple[Script, ...]:
    """Return the ways to read a report's code, the likeliest first.

    A report may give one script in several pieces, or a working script beside the failing one.
    """
    pieces = pieces_in(text, failure)[:_MOST_PIECES]
    quoted = {"".join(found).strip() for found in _BELOW_A_FRAME.findall(text)}

    def script(group: Sequence[Piece]) -> Script:
        return _completed(
            "\n\n".join(each.source for each in group) + "\n", text, failure, packages
        )

    def doubt(group: Sequence[Piece]) -> tuple[bool, ...]:
        read = script(group)
        is_quoted = not quoted.isdisjoint(map(str.strip, read.source.split("\n")))
        shown = {crash.type for piece in group for crash in read_report(piece.output).crashes}
        return (
            bool(read.undefined),
            all(map(_is_said_to_work, group)),
            not (failure and failure.type in shown),
            not is_quoted,
            not any(_FAILS.search(piece.introduction) for piece in group),
        )

    ranked = sorted(
        ((doubt(group), group) for group in _separate_scripts(pieces)), key=itemgetter(0)
    )
    # Where nothing tells them apart they run in turn, and whichever fails ends the script.
    tied = [piece for rank, group in ranked if rank == ranked[0][0] for piece in group]
    groups = [each for each in (tied, *(group for _, group in ranked)) if each]
    failing = [piece for piece in pieces if not _is_said_to_work(piece)]
    # The first piece often sets up what each of the others needs.
    pairs = ([pieces[0], piece] for piece in pieces[2:])
    others = [each for each in (pieces, failing, *pairs, *([p] for p in pieces)) if each]
    scripts = [*map(script, groups), *(s for s in map(script, others) if not s.undefined)]
    return tuple(dict.fromkeys(scripts))


def _is_said_to_work(piece: Piece) -> bool:
    last_clause = piece.introduction.rstrip(".: ").rpartition(". ")[2]
    is_praised = _WORKS.search(last_clause) and not _FAILS.search(last_clause)
    return bool(is_praised or _DOES_NOT_FAIL.search(last_clause))


def _separate_scripts(pieces: Sequence[Piece]) -> list[list[Piece]]:
    """Group the pieces of code into scripts.

    A piece starts a script if it needs nothing from before, and imports what it uses anew.
    """
    groups: list[list[Piece]] = []
    for piece in pieces:
        tree = _tree(piece.source)
        before = _tree("\n".join(each.source for each in groups[-1]) if groups else "")
        needs = set(undefined_names(tree)) & defined_names(before)
        repeats = _modules(tree) & _modules(before)
        is_new = not needs and _modules(tree) and (repeats or undefined_names(before))
        if is_new or not groups:
            groups.append([])
        groups[-1].append(piece)
    return groups


def _tree(source: str) -> ast.Module:
    return parsed(source) or ast.Module([], [])


def _modules(tree: ast.Module) -> set[str]:
    plain = (alias.name for n in tree.body if isinstance(n, ast.Import) for alias in n.names)
    sources = (n.module or "" for n in tree.body if isinstance(n, ast.ImportFrom))
    return {name.partition(".")[0] for name in (*plain, *sources)}


def _completed(
    source: str, report: str, failure: Crash | None, packages: Collection[str]
) -> Script:
    said = failure.message or "" if failure and failure.type == "NameError" else ""
    implied = implied_imports(_tree(source), report, packages)
    imports = [line for name, line in implied.items() if f"'{name}'" not in said]
    futures = [n for n in _tree(source).body if getattr(n, "module", None) == "__future__"]
    lines, top = source.split("\n"), futures[-1].end_lineno if futures else 0
    source = "\n".join([*lines[:top], *imports, *lines[top:]])
    calls = tuple(_calls_of_tests(_tree(source)))
    source += "".join(f"\n{line}\n" for line in calls)
    tree = _tree(source)
    unknown = [] if "*" in defined_names(tree) else undefined_names(tree)
    undefined = tuple(name for name in unknown if f"'{name}'" not in said)
    return Script(source, imported(tree), (*imports, *calls), undefined)


def _calls_of_tests(tree: ast.Module) -> Iterator[str]:
    """Yield the lines that run the tests of a script that only defines them."""
    body = tree.body
    used = {n.id for n in ast.walk(tree) if isinstance(n, ast.Name)}
    for node in body if not any(isinstance(each, ast.If) for each in body) else ():
        if isinstance(node, ast.ClassDef) and "TestCase" in " ".join(map(ast.unparse, node.bases)):
            tests = f"unittest.TestLoader().loadTestsFromTestCase({node.name})"
            yield f"import unittest; {tests}.debug()"
        elif isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
            yield from () if node.name in used or node.args.args else (f"{node.name}()",)
