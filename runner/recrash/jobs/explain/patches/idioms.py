"""Writes imports, fixtures and clean-ups in the style of the code around them."""

import ast
import sys

from recrash.jobs.explain.source.file import Change, Function, SourceFile
from recrash.jobs.explain.source.syntax import name_of

_ALIASES = {"numpy": "np"}
_FIXTURE_TYPES = {"monkeypatch": "MonkeyPatch", "request": "FixtureRequest"}


def imported(file: SourceFile, module: str) -> tuple[str, list[Change]]:
    """Return the file's name for a module, and the change that imports it if that is needed."""
    imports = [node for node in file.tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    plain = [node for node in imports if isinstance(node, ast.Import)]
    for alias in (alias for node in plain for alias in node.names if alias.name == module):
        return alias.asname or module, []
    package, _, last = module.rpartition(".")
    for node in (n for n in imports if isinstance(n, ast.ImportFrom) and n.module == package):
        for alias in (alias for alias in node.names if alias.name == last and not node.level):
            return alias.asname or last, []
    name = _ALIASES.get(module, module)
    taken = {alias.asname or alias.name for node in imports for alias in node.names}
    name = f"{name}_module" if name in taken else name
    line = f"import {module}" + f" as {name}" * (name != module)
    return name, [_import_line(file, imports, module, line)]


def _import_line(
    file: SourceFile, imports: list[ast.Import | ast.ImportFrom], module: str, line: str
) -> Change:
    """Return the change that adds an import in order within its group, as isort would."""
    is_standard = _is_standard(module)
    group = [node for node in imports if _is_standard(_module_of(node)) == is_standard]
    group = [node for node in group if _module_of(node) != "__future__"]
    later = (n for n in group if isinstance(n, ast.ImportFrom) or _module_of(n) > module)
    if following := next(later, None):
        return file.lines_before(following, [line])
    if group:
        return file.lines_after(group[-1], [line])
    others = [node for node in imports if _module_of(node) != "__future__"]
    if others and is_standard:
        return file.lines_before(others[0], [line, ""])
    header = imports[-1:] or file.tree.body[: ast.get_docstring(file.tree) is not None]
    if header:
        return file.lines_after(header[0], ["", line])
    return file.lines_before(file.tree.body[0], [line, "", ""])


def _module_of(node: ast.Import | ast.ImportFrom) -> str:
    return node.names[0].name if isinstance(node, ast.Import) else node.module or ""


def _is_standard(module: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names


def is_of_unittest(file: SourceFile, function: Function) -> bool:
    """Tell whether a function is a method of a class that seems to be a `unittest.TestCase`."""
    owner = next(file.around(function))
    return isinstance(owner, ast.ClassDef) and any("Test" in name_of(b) for b in owner.bases)


def can_clean_up(file: SourceFile, function: Function | None) -> bool:
    """Tell whether a function is a test, a fixture or `setUp`, and so can have a clean-up."""
    if not function:
        return False
    is_a_fixture = any(name_of(each) == "fixture" for each in function.decorator_list)
    is_set_up = function.name == "setUp" and is_of_unittest(file, function)
    return function.name.startswith("test") or is_a_fixture or is_set_up


def with_fixture(file: SourceFile, function: Function, name: str) -> list[Change]:
    """Return the changes that make a pytest function ask for a fixture, unless it already does."""
    arguments = function.args
    if name in (each.arg for each in (*arguments.args, *arguments.kwonlyargs)):
        return []
    importing: list[Change] = []
    if function.returns or any(each.annotation for each in arguments.args):
        pytest, importing = imported(file, "pytest")
        name = f"{name}: {pytest}.{_FIXTURE_TYPES[name]}"
    required = arguments.args[: len(arguments.args) - len(arguments.defaults)]
    if required:
        return [*importing, file.after(required[-1], f", {name}")]
    has_others = arguments.args or arguments.vararg or arguments.kwonlyargs or arguments.kwarg
    return [*importing, file.inside_the_brackets_of(function, name + ", " * bool(has_others))]


def clean_up(
    file: SourceFile, function: Function, action: str, *arguments: str
) -> tuple[str, list[Change]]:
    """Return a statement that calls `action` when the test ends, and the changes that it needs.

    The arguments are evaluated at once.
    """
    if is_of_unittest(file, function):
        return f"self.addCleanup({', '.join((action, *arguments))})", []
    changes = with_fixture(file, function, "request")
    if not arguments:
        return f"request.addfinalizer({action})", changes
    functools, importing = imported(file, "functools")
    call = f"{functools}.partial({', '.join((action, *arguments))})"
    return f"request.addfinalizer({call})", [*changes, *importing]


def mock_patch(file: SourceFile, function: Function, call: str) -> tuple[list[str], list[Change]]:
    """Return lines that keep a patch of `unittest.mock` on until the test ends, and their needs."""
    mock, importing = imported(file, "unittest.mock")
    stop, changes = clean_up(file, function, "patcher.stop")
    return [f"patcher = {mock}.{call}", "patcher.start()", stop], [*importing, *changes]


def first_statement(function: Function) -> ast.stmt:
    """Return a function's first statement after its docstring."""
    return function.body[min(ast.get_docstring(function) is not None, len(function.body) - 1)]
