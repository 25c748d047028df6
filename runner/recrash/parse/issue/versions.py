"""The versions that a bug report names, and which of them it says work."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from recrash.model.patterns import regex
from recrash.model.text import minor_version

# Import names that are well known, with the package that provides each.
WELL_KNOWN = {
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
    "attr": "attrs",
    "dotenv": "python-dotenv",
    "jwt": "pyjwt",
    "fitz": "pymupdf",
    "docx": "python-docx",
    "pptx": "python-pptx",
    "openssl": "pyopenssl",
    "mpl_toolkits": "matplotlib",
    "pkg_resources": "setuptools",
} | {
    name: name.replace("_", "-")
    for name in (
        *("tensorflow", "tensorflow_text", "tensorflow_hub", "tensorflow_addons", "keras"),
        *("tensorflow_probability", "tensorflow_datasets", "torch", "torchvision", "jax"),
        *("transformers", "numpy", "scipy", "pandas", "matplotlib", "h5py", "pyarrow", "polars"),
        *("xarray", "networkx", "seaborn", "shapely", "lxml", "numba", "dask", "duckdb", "sympy"),
        *("xgboost", "lightgbm", "statsmodels", "requests", "pydantic", "joblib", "pytest"),
        *("attrs", "click", "jinja2", "sqlalchemy", "marshmallow", "rich", "pytz", "mpmath"),
        *("astropy", "openpyxl", "jsonschema", "hypothesis", "typing_extensions", "packaging"),
        *("flask", "django", "fastapi", "httpx", "aiohttp", "cryptography", "tqdm", "geopandas"),
    )
}

_VERSION = r"\d{1,4}+(?:\.\d{1,4}+){1,3}+(?:-?(?:a|b|rc)\d++)?+(?:\.?(?:dev|post)\d*+)?+"
_ENDS = r"(?:\.final\.\d)?+(?![\w.]\w)"  # pandas prints Python's as 3.8.18.final.0
NAME = r"[A-Za-z][\w-]{0,40}+"
INSTALLED = regex(r"(?:site|dist)-packages[/\\]++([A-Za-z_]\w++)[/\\]")
_LABEL = r"(?: \([^()\n]{0,60}+\))?+(?:(?<=ersion)[\s:*`=|]{1,40}+|[ \t:*`=|'\"(]{1,60}+)"
_STATED = regex(
    rf"(?i)(?<![\w/\\.-])({NAME})(?:\[[a-z][\w,-]{{0,40}}+\])?+"  # with its extras
    rf"(?:\.__version__|[`*]*+ version(?: is)?+)?+{_LABEL}"
    rf"(?:v\d\S*-g[0-9a-f]{{6,}}+ |unknown )?+v?({_VERSION}){_ENDS}"
)
_IN_A_FILE_NAME = regex(rf"(?<![\w.-])([A-Za-z]\w{{0,40}}+)-({_VERSION})(?![\w.]\w)")
_PIP_SHOW = regex(rf"(?m)^Name: ({NAME})\s++Version: ({_VERSION})")
_ANY = regex(rf"(?<![\w.])v?({_VERSION}){_ENDS}")
_PYTHON_PATH = regex(
    r"(?i)[/\\](?:python ?@?|Versions/|py)(3)\.?(\d{1,2})(?=[/\\.-])|cpython-(3)(\d{1,2})"
)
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
    r"(?i)(?<!not )(?<!n't )(?<!longer )(?<!stopped )\b(?:(?:work(?:s|ed|ing)?|fine|ok"
    r"|pass(?:es|ed)|no (?:error|issue|problem)s?|succeed\w*+|downgrad\w++|revert\w*+|fixed"
    r"|(?:not|n't) (?:happen|occur|crash|fail|reproduce|present|raise)\w*+)"
    r"(?: \w++){0,2}? (?:on|in|with|under|to|until|for|using)"
    r"|(?:regression|upgrad\w++|updat\w++)(?: \w++)? from|last (?:good|working)\b[\w ]{0,20}+:?)"
    r"(?: (?!and |but )[\w`-]++)?(?: version)?[ `=<v]*+$"
)
_IS_FINE = regex(
    r"(?i)[`,:)]*+ (?:it |this |everything |the code )?(?:still )?"
    r"(?:work(?:s|ed)|(?:is|was|runs|ran) (?:fine|ok))\b"
)
_UNNAMED = regex(
    rf"(?im)(?:^#++ |^ *+[-*] [^\w\n]*+(?=[\w.]++\W*?$)|(?:^\W*+|[.,:(] ?)version\W++"
    rf"|\b(?:in|on|since|with|to|from|using) (?:version )?)`?v?"
    rf"(?:(?<=ersion )|(?=\d++\.\d++\.))({_VERSION}){_ENDS}"
)


class _Source(IntEnum):
    """Where a version stands, the most trusted first."""

    LIST = auto()
    PRINTED = auto()
    SENTENCE = auto()
    UNNAMED = auto()


@dataclass(frozen=True)
class _Claim:
    package: str
    version: str
    source: _Source
    works: bool = False


@dataclass(frozen=True)
class Versions:
    """What a report says of one package."""

    failing: tuple[str, ...] = ()  # the likeliest first
    working: tuple[str, ...] = ()


def versions_in(text: str, imports: Sequence[str]) -> dict[str, Versions]:
    """Return the versions that a report names, by package.

    Any word before a version is taken for a package, so look up only real ones.
    """
    claims = [*_named(text), *_printed(text, [*map(distribution, imports)])]
    claims += _unnamed(text, imports, claims)
    by_package: dict[str, list[_Claim]] = {}
    for claim in sorted(claims, key=lambda claim: claim.source):
        if claim.version.isascii():
            by_package.setdefault(claim.package, []).append(claim)
    return {package: _sorted_out(found) for package, found in by_package.items()}


def distribution(name: str) -> str:
    """Return the name of the package that provides an import."""
    key = name.lower().replace("-", "_")
    return WELL_KNOWN.get(key, key.strip("_").replace("_", "-"))


def python_in(text: str, stated: Versions) -> str | None:
    """Return the report's version of Python.

    The paths in a traceback come first, since they show what ran. A form shows only what someone
    remembered.
    """
    seen = Counter(".".join(filter(None, parts)) for parts in _PYTHON_PATH.findall(text))
    if seen:
        return seen.most_common(1)[0][0]
    if banner := _BANNER.search(text):
        return banner[1] or f"3.{banner[2]}"
    return minor_version(next(iter(stated.failing), None)) or None


def _sorted_out(claims: Sequence[_Claim]) -> Versions:
    working = dict.fromkeys(claim.version for claim in claims if claim.works)
    failing = dict.fromkeys(claim.version for claim in claims if not claim.works)
    # A version that is said both to work and to fail counts as failing, unless another one fails.
    sure = [version for version in failing if version not in working] or [*failing]
    return Versions(tuple(sure), tuple(version for version in working if version not in sure))


def _is_said_to_work(text: str, start: int, end: int) -> bool:
    before, after = text[max(start - 70, 0) : start], text[end : end + 30]
    return bool(_WORKS_ON.search(before) or _IS_FINE.match(after))


def _named(text: str) -> Iterator[_Claim]:
    """Yield the versions that follow their package's name, and the others in the same sentence."""
    for found in (*_STATED.finditer(text), *_PIP_SHOW.finditer(text)):
        before = text[max(found.start() - 40, 0) : found.start()].rpartition("\n")[2]
        package, works = distribution(found[1]), _is_said_to_work(text, *found.span(2))
        source = _Source.SENTENCE if re.search(r"\w", before) else _Source.LIST
        yield _Claim(package, found[2], source, works or _is_said_to_work(text, *found.span()))
        rest = re.split(r"\n|\. ", text[found.end() : found.end() + 150])[0]
        for other in _ANY.finditer(rest):
            if not re.search(r"\b(?:on|in|with|to|from|not|but) `?$", rest[: other.start()]):
                break
            span = (found.end() + other.start(), found.end() + other.end())
            # In "from 1.2 to 1.3" and "works with 1.2 but not 1.3", only the first one works.
            yield _Claim(package, other[1], _Source.SENTENCE, _is_said_to_work(text, *span))
    for found in _IN_A_FILE_NAME.finditer(text):
        works = _is_said_to_work(text, *found.span())
        yield _Claim(distribution(found[1]), found[2], _Source.UNNAMED, works)


def _printed(text: str, imports: Sequence[str]) -> Iterator[_Claim]:
    """Yield the versions whose package is named above them, or in a template's heading."""
    aliases = {alias: name for name, alias in re.findall(r"import (\w++) as (\w++)", text)}
    aliases = {"np": "numpy", "pd": "pandas"} | aliases
    for name, version in _ASKED.findall(text):
        yield _Claim(distribution(aliases.get(name, name)), version, _Source.PRINTED)
    for heading, body in _UNDER_A_HEADING.findall(text):
        body = _BANNER.sub("", body.partition("\n#")[0])
        words = [*map(distribution, re.findall(NAME, heading))]
        named = [name for name in words if name in imports or name in WELL_KNOWN.values()]
        versions = [version for line in body.split("\n") for version in _bare_versions(line)]
        if re.search(r"(?i)\bpython version", heading) and not named:
            named = ["python"]
        elif not named and len(imports) == 1 and len(versions) == 1:
            named = [*imports]
        for name, version in zip(named, versions, strict=False):
            yield _Claim(name, version, _Source.PRINTED)


def _bare_versions(line: str) -> Iterator[str]:
    """Yield the versions in a line that follow no word, as `print` and a tuple show them."""
    end = 0
    for found in _ANY.finditer(line):
        between = line[end : found.start()]
        if re.search(r"(?:^[\s'`]*+|[\[(,][ '`]*+)$", between):
            yield found[1]
            end = found.end()


def _unnamed(text: str, imports: Sequence[str], claims: Sequence[_Claim]) -> list[_Claim]:
    """Guess the version of each import for which none is stated.

    The guess is a version further along a line that names the import, or a version that no package
    is named for.
    """
    has_one = {claim.package for claim in claims if not claim.works}
    lacking = [name for name in imports if distribution(name) not in has_one]
    found = []
    for name in lacking:
        words = r"(?:[^\w\n]++(?:from|pypi|pip|conda|version|installed|via|is|at|since)\b){1,4}+"
        spelled = re.escape(name).replace("_", "[-_]")
        if near := re.search(rf"(?i)\b{spelled}{words}[^\w\n]++v?({_VERSION})", text):
            works = _is_said_to_work(text, *near.span(1))
            found.append(_Claim(distribution(name), near[1], _Source.SENTENCE, works))
    # A report need not name the project that it is filed with, and NumPy is in everyone's examples.
    unusual = [name for name in lacking if name.lower() not in WELL_KNOWN]
    choices = (unusual, imports, [name for name in imports if name != "numpy"])
    if subject := next((names[0] for names in choices if len(names) == 1), None):
        others = {claim.version for claim in claims if claim.package in (*WELL_KNOWN, "python")}
        for bare in _UNNAMED.finditer(text):
            if bare[1] not in others:
                works = _is_said_to_work(text, *bare.span(1))
                found.append(_Claim(distribution(subject), bare[1], _Source.UNNAMED, works))
    return found
