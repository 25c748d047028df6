"""What a bug report gives away about where it arose: versions, a date and its code."""

import ast
import datetime
import re
import sys
import textwrap
import warnings
from collections import Counter
from dataclasses import dataclass

# Import names that are well known, with the package that provides each.
_DISTRIBUTIONS = {
    "tensorflow_core": "tensorflow",
    "tf": "tensorflow",
    "pytorch": "torch",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "pil": "pillow",
    "cv2": "opencv-python",
    "yaml": "pyyaml",
    "bs4": "beautifulsoup4",
    "dateutil": "python-dateutil",
    "absl": "absl-py",
    "_pytest": "pytest",
} | {
    name: name.replace("_", "-")
    for name in (
        *("tensorflow", "tensorflow_text", "tensorflow_hub", "tensorflow_addons", "keras"),
        *("tensorflow_probability", "tensorflow_datasets", "torch", "torchvision", "jax"),
        *("transformers", "numpy", "scipy", "pandas", "matplotlib", "h5py", "pyarrow", "polars"),
    )
}
_NOT_NEEDED = ("ipython", "ipykernel", "pluggy", "google", "six", "tornado", "traitlets", "pip")

_VERSION = r"\d{1,4}+(?:\.\d{1,4}+){1,3}+(?:-?(?:a|b|rc)\d++)?+(?:\.(?:dev|post)\d++)?+"
_NAME = r"[A-Za-z][\w-]{0,40}+"
_PACKAGE = re.compile(r"[a-z0-9]++(?:-++[a-z0-9]++)*+")
_LABEL = r"(?: \([^()\n]{0,60}+\))?+[\s:*`=|]{1,40}+"
_STATED = re.compile(
    rf"(?i)(?<![\w/\\.-])({_NAME})(?:\.__version__| version)?+{_LABEL}"
    rf"(?:v\d\S*-g[0-9a-f]{{6,}}+ |unknown )?+v?({_VERSION})(?![\w.]\w)"
)
_PYTHON_PATH = re.compile(
    r"(?i)[/\\](?:python ?@?|Versions/|py)(3)\.?(\d{1,2})(?=[/\\.-])|cpython-(3)(\d{1,2})"
)
_INSTALLED = re.compile(r"(?:site|dist)-packages[/\\]++([A-Za-z_]\w++)[/\\]")
_INSTALL = re.compile(r"pip3? install ([^\n]{1,500})")
_STAMP = re.compile(r"(?<!\d)(20[12]\d-\d\d-\d\d)[T ]\d\d:\d\d:\d\d")
_FENCE = re.compile(r"\s*+(?:```|~~~)")
_NOTEBOOK_ONLY = re.compile(r"^(?=[!%]\w)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Issue:
    python: str | None
    packages: tuple[str, ...]  # pinned where the report gives a version
    other_imports: tuple[str, ...]  # which may be the reporter's own modules
    day: datetime.date | None  # of the log's latest timestamp
    code: str | None


def read_issue(text: str) -> Issue:
    text = re.sub("\r\n?", "\n", text).replace("\xa0", " ")
    stated = {_distribution(n): v for n, v in reversed(_STATED.findall(text)) if v.isascii()}
    code = _code(text)
    imports = _imports(code or "")
    known = [name for name in imports if name.lower() in _DISTRIBUTIONS]
    pinned = re.findall(rf"({_NAME})==", " ".join(_INSTALL.findall(text)))
    names = [*known, *pinned, *_INSTALLED.findall(text)]
    names += [name for name in imports if _distribution(name) in stated]
    names += ["tensorflow"] if "tensorflow" in stated or " tensorflow/core/" in text else []
    possible = filter(_PACKAGE.fullmatch, map(_distribution, names))
    needed = dict.fromkeys(name for name in possible if name not in _NOT_NEEDED)
    return Issue(
        python=_python(text, stated.get("python")),
        packages=tuple(f"{name}=={stated[name]}" if name in stated else name for name in needed),
        other_imports=tuple(name for name in imports if _distribution(name) not in needed),
        day=_latest_day(text),
        code=code,
    )


def _distribution(name: str) -> str:
    key = name.lower().replace("-", "_")
    return _DISTRIBUTIONS.get(key, key.strip("_").replace("_", "-"))


def _python(text: str, stated: str | None) -> str | None:
    """The paths in a traceback are what ran; a form is what someone remembered."""
    seen = Counter(".".join(filter(None, parts)) for parts in _PYTHON_PATH.findall(text))
    if seen:
        return seen.most_common(1)[0][0]
    return ".".join(stated.split(".")[:2]) if stated else None


def _latest_day(text: str) -> datetime.date | None:
    try:
        return datetime.date.fromisoformat(max(_STAMP.findall(text)))
    except ValueError:  # there is none, or it is no date
        return None


def _code(text: str) -> str | None:
    """The blocks that are Python, in order: a report often gives its script in pieces."""
    scripts = [script for block in _code_blocks(text) if (script := _as_script(block))]
    return "\n\n".join(dict.fromkeys(scripts)) + "\n" if scripts else None


def _code_blocks(text: str) -> list[str]:
    fenced: list[list[str]] = []
    is_inside = False
    for line in text.split("\n"):
        if _FENCE.match(line) and line.count("```") < 2:
            is_inside = not is_inside
            fenced += [[]] if is_inside else []
        elif is_inside:
            fenced[-1].append(line)
    indented = re.findall(r"(?<=\n\n)(?:(?: {4}|\t)[^\n]*+\n++)++", text + "\n")
    session = re.findall(r"(?m)^>>> .*+\n(?:(?:>>>|\.\.\.).*+\n)*+", text + "\n")
    return ["\n".join(lines) for lines in fenced] or (["".join(session)] if session else indented)


def _as_script(block: str) -> str | None:
    source = textwrap.dedent(block).strip("\n")
    if typed := re.findall(r"(?m)^(?:>>>|\.\.\.)(?: |$)(.*)", source if ">>> " in source else ""):
        source = "\n".join(typed)
    source = _NOTEBOOK_ONLY.sub("# ", source)
    tree = _parsed(source)
    # A line of output such as `KeyError: 'a'` or `numpy==1.26` is valid Python too.
    doing = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.Call)
    is_code = tree and not all(isinstance(node, ast.AnnAssign) for node in tree.body)
    return (
        source if tree and is_code and any(isinstance(n, doing) for n in ast.walk(tree)) else None
    )


def _parsed(source: str) -> ast.Module | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def _imports(code: str) -> list[str]:
    names: list[str] = []
    for node in ast.walk(_parsed(code) or ast.Pass()):
        if isinstance(node, ast.Import):
            names += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    tops = dict.fromkeys(name.partition(".")[0] for name in names)
    return [name for name in tops if name not in sys.stdlib_module_names]
