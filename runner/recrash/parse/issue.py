"""What a bug report gives away about where it arose: versions, a date and its code."""

import datetime
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from recrash.model.patterns import regex
from recrash.model.text import minor_version
from recrash.parse.issue_code import script_in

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
        *("xarray", "networkx", "seaborn", "shapely", "lxml", "numba", "dask", "duckdb", "sympy"),
        *("xgboost", "lightgbm", "statsmodels", "requests", "pydantic", "joblib", "pytest"),
    )
}
_NOT_NEEDED = ("ipython", "ipykernel", "pluggy", "google", "six", "tornado", "traitlets", "pip")

_VERSION = r"\d{1,4}+(?:\.\d{1,4}+){1,3}+(?:-?(?:a|b|rc)\d++)?+(?:\.(?:dev|post)\d++)?+"
_NAME = r"[A-Za-z][\w-]{0,40}+"
_PACKAGE = regex(r"[a-z0-9]++(?:-++[a-z0-9]++)*+")
_LABEL = r"(?: \([^()\n]{0,60}+\))?+(?:(?<=ersion)[\s:*`=|]{1,40}+|[ \t:*`=|'\"]{1,60}+)"
_STATED = regex(
    rf"(?i)(?<![\w/\\.-])({_NAME})(?:\.__version__| version)?+{_LABEL}"
    rf"(?:v\d\S*-g[0-9a-f]{{6,}}+ |unknown )?+v?({_VERSION})(?![\w.]\w)"
)
_PYTHON_PATH = regex(
    r"(?i)[/\\](?:python ?@?|Versions/|py)(3)\.?(\d{1,2})(?=[/\\.-])|cpython-(3)(\d{1,2})"
)
_INSTALLED = regex(r"(?:site|dist)-packages[/\\]++([A-Za-z_]\w++)[/\\]")
_INSTALL = regex(r"pip3? install ([^\n]{1,500})")
_STAMP = regex(r"(?<!\d)(20[12]\d-\d\d-\d\d)[T ]\d\d:\d\d:\d\d")
_BANNER = regex(
    r"\b(3\.\d{1,2})\.\d++\S*+ (?:\((?:main|default|tags|v3|heads)|\| ?(?:packaged|Anaconda))"
    r"|version_info\(major=3, minor=(\d++)[^)]*+"
)
_ASKED = regex(
    rf"(?<!\w)(\w++)\.(?:__version__|version\.version)[)'\"]*+\n++"
    rf"(?:Out ?\[\d++\]: )?['\"]?({_VERSION})"
)
_UNDER_A_HEADING = regex(
    r"(?im)^(?:#++ |\*\*)([^\n]{0,80}?(?:version|runtime info)[^\n]{0,40}+)\n"
    r"(?=((?:[^\n]{0,300}+\n?){1,12}))"
)
_WORKS_ON = regex(
    r"(?i)(?<!not )(?<!n't )(?<!longer )\b(?:work(?:s|ed)|fine|ok|pass(?:es|ed)|downgrad\w++)"
    r"(?: \w++){0,2}? (?:on|in|with|under|to|until)(?: version)?[ `]*+$"
)
_IS_FINE = regex(r"(?i)[` ]++(?:work(?:s|ed)|is fine|was fine|is ok)")
_UNNAMED = regex(
    rf"(?im)(?:^#++ |^\W*+version\W++|\b(?:in|on|since|with|to) (?:version )?)v?(?=\d++\.\d++\.)"
    rf"({_VERSION})(?![\w.]\w)"
)
_SOMETIMES = regex(
    r"(?i)\b(?:sometimes|intermittent|flak[ey]|occasional|sporadic|now and then|from time to time"
    r"|randomly (?:crash|fail|seg|hang)|(?:crash|fail|segfault|hang)\w* randomly|non-?deterministic"
    r"|random (?:crash|failure|seg)|not (?:happen )?(?:always|every time)|once in a while"
    r"|(?:\d++|one|once) (?:runs? |times? )?(?:in|out of) (?:every )?(?:\d++|two|three|five|ten)\b)"
)


@dataclass(frozen=True)
class Issue:
    python: str | None
    packages: tuple[str, ...]  # pinned where the report gives a version
    other_imports: tuple[str, ...]  # which may be the reporter's own modules
    day: datetime.date | None  # of the log's latest timestamp
    code: str | None
    added_lines: tuple[str, ...]
    is_flaky: bool  # by its own words


def read_issue(text: str) -> Issue:
    text = re.sub("\r\n?", "\n", text).replace("\xa0", " ")
    stated = _stated_versions(text)
    script = script_in(text)
    imports = script.imports if script else ()
    stated = _printed_versions(text, [*map(_distribution, imports)]) | stated
    stated = _loose_versions(text, imports, stated) | stated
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
        code=script.source if script else None,
        added_lines=script.added if script else (),
        is_flaky=bool(_SOMETIMES.search(text)),
    )


def _stated_versions(text: str) -> dict[str, str]:
    """A list's entry counts before a sentence, and a release that is said to work comes last."""

    def doubt(found: re.Match[str]) -> tuple[bool, bool, int]:
        before = text[max(found.start() - 40, 0) : found.start()].rpartition("\n")[2]
        return _is_said_to_work(text, *found.span()), bool(re.search(r"\w", before)), found.start()

    ranked = sorted(_STATED.finditer(text), key=doubt, reverse=True)
    return {_distribution(found[1]): found[2] for found in ranked if found[2].isascii()}


def _is_said_to_work(text: str, start: int, end: int) -> bool:
    before, after = text[max(start - 40, 0) : start], text[end : end + 16]
    return bool(_WORKS_ON.search(before) or _IS_FINE.match(after))


def _loose_versions(text: str, imports: Sequence[str], stated: Mapping[str, str]) -> dict[str, str]:
    """For an import with none stated: one further along its line, or one that names no package."""
    lacking = [name for name in imports if _distribution(name) not in stated]
    found = {}
    for name in lacking:
        words = r"(?:[^\w\n]++(?:from|pypi|pip|conda|version|installed|via|is|at)\b){1,4}+"
        if near := re.search(rf"(?i)\b{re.escape(name)}{words}[^\w\n]++v?({_VERSION})", text):
            found[_distribution(name)] = near[1]
    unusual = [name for name in lacking if name.lower() not in _DISTRIBUTIONS] or lacking
    # A project's own tracker takes its name for granted.
    if len(unusual) == 1 and (len(imports) == 1 or unusual[0].lower() not in _DISTRIBUTIONS):
        for bare in _UNNAMED.finditer(text):
            if not _is_said_to_work(text, *bare.span(1)):
                found.setdefault(_distribution(unusual[0]), bare[1])
    return found


def _distribution(name: str) -> str:
    key = name.lower().replace("-", "_")
    return _DISTRIBUTIONS.get(key, key.strip("_").replace("_", "-"))


def _python(text: str, stated: str | None) -> str | None:
    """The paths in a traceback are what ran; a form is what someone remembered."""
    seen = Counter(".".join(filter(None, parts)) for parts in _PYTHON_PATH.findall(text))
    if seen:
        return seen.most_common(1)[0][0]
    if banner := _BANNER.search(text):
        return banner[1] or f"3.{banner[2]}"
    return minor_version(stated) or None


def _latest_day(text: str) -> datetime.date | None:
    try:
        return datetime.date.fromisoformat(max(_STAMP.findall(text)))
    except ValueError:  # there is none, or it is no date
        return None


def _printed_versions(text: str, imports: Sequence[str]) -> dict[str, str]:
    """Those whose package is named elsewhere: above them, or in a template's heading."""
    aliases = {alias: name for name, alias in re.findall(r"import (\w++) as (\w++)", text)}
    aliases = {"np": "numpy", "pd": "pandas"} | aliases
    found = {_distribution(aliases.get(n, n)): version for n, version in _ASKED.findall(text)}
    for heading, body in _UNDER_A_HEADING.findall(text):
        body = _BANNER.sub("", body.partition("\n#")[0])
        named = [name for name in map(_distribution, re.findall(_NAME, heading)) if name in imports]
        versions = re.findall(
            rf"(?m)(?:^|(?<=[\[(,] )|(?<=[\[(]))['`v]?({_VERSION})(?![\w.])", body
        )
        if re.search(r"(?i)\bpython version", heading) and not named:
            named = ["python"]
        elif not named and len(imports) == 1 and len(versions) == 1:
            named = [*imports]
        for name, version in zip(named, versions, strict=False):
            found.setdefault(name, version)
    return found
