"""One version of the script and its settings, and the working copy that a cut is made in."""

import ast
import warnings
from dataclasses import dataclass, field

from recrash.jobs.minimize.syntax import DEFINITIONS, mend_blocks, parse, statements
from recrash.model.patterns import regex

_BLANK_BEFORE_DEFINITION = regex(r"\n\n(?= *(?:@|def |class |async def ))")


@dataclass(frozen=True)
class Draft:
    source: str
    env: tuple[tuple[str, str], ...] = ()
    args: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    # For each statement in order, the number of the one in the input that it came from.
    origins: tuple[int, ...] | None = field(default=None, compare=False)

    @property
    def lines(self) -> int:
        return len(self.source.splitlines())

    def open(self) -> "Work":
        tree = parse(self.source)
        found = list(statements(tree))
        origins = range(len(found)) if self.origins is None else self.origins
        by_statement = dict(zip(found, origins, strict=True))
        return Work(tree, by_statement, list(self.env), list(self.args), list(self.packages), self)

    def origins_by_line(self) -> dict[int, int]:
        """Return the origin of the innermost statement on each line."""
        return {
            line: origin
            for node, origin in self.open().origins.items()
            for line in range(node.lineno, (node.end_lineno or 0) + 1)
        }

    def size(self) -> tuple[int, ...]:
        """Return the size by which drafts are compared.

        Every cut must lower it, so reductions end.
        """
        found = list(statements(parse(self.source)))
        definitions = sum(isinstance(node, DEFINITIONS) for node in found)
        settings = len(self.env) + len(self.args) + len(self.packages)
        return definitions, len(found), self.lines, len(self.source), settings


@dataclass(slots=True)
class Work:
    tree: ast.Module
    origins: dict[ast.stmt, int]
    env: list[tuple[str, str]]
    args: list[str]
    packages: list[str]
    draft: Draft
    text: str | None = None  # set by a cut that keeps the script's layout

    def close(self) -> Draft | None:
        """Return the draft that this copy has become, or None if it is not valid Python."""
        mend_blocks(self.tree)
        try:
            source = self.text if self.text is not None else _source(self.tree)
            with warnings.catch_warnings(action="ignore"):
                compile(source, "draft", "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError):
            return None
        origins = tuple(self.origins.get(node, -1) for node in statements(self.tree))
        if len(origins) != len(list(statements(parse(source)))):
            return None
        return Draft(source, tuple(self.env), tuple(self.args), tuple(self.packages), origins)


def _source(tree: ast.Module) -> str:
    spaced = ast.unparse(ast.fix_missing_locations(tree)) + "\n"
    tight = _BLANK_BEFORE_DEFINITION.sub("\n", spaced)
    # The blank line may have been inside a string.
    return tight if tight == spaced or ast.dump(parse(tight)) == ast.dump(parse(spaced)) else spaced
