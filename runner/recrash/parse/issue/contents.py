"""What a bug report gives away about where it arose: versions, a date and its code."""

import datetime
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from recrash.model.crash import Crash
from recrash.model.patterns import regex
from recrash.parse.issue.code import blocks_with_errors
from recrash.parse.issue.scripts import Script, scripts_in
from recrash.parse.issue.versions import (
    INSTALLED,
    NAME,
    WELL_KNOWN,
    Versions,
    distribution,
    python_in,
    versions_in,
)

_NOT_NEEDED = ("ipython", "ipykernel", "pluggy", "google", "six", "tornado", "traitlets", "pip")
_PACKAGE = regex(r"[a-z0-9]++(?:-++[a-z0-9]++)*+")
_INSTALL = regex(r"pip3? install ([^\n]{1,500})")
_STAMP = regex(r"(?<!\d)(20[12]\d-\d\d-\d\d)[T ]\d\d:\d\d:\d\d")
_SOMETIMES = regex(
    r"(?i)\b(?:sometimes|intermittent|flak[ey]|occasional|sporadic|now and then|from time to time"
    r"|randomly (?:crash|fail|seg|hang)|(?:crash|fail|segfault|hang)\w* randomly|non-?deterministic"
    r"|random (?:crash|failure|seg)|not (?:happen )?(?:always|every time)|once in a while"
    r"|(?:\d++|one|once) (?:runs? |times? )?(?:in|out of) (?:every )?(?:\d++|two|three|five|ten)\b)"
)


@dataclass(frozen=True)
class Issue:
    python: str | None
    packages: Mapping[str, Versions]
    scripts: tuple[Script, ...]  # the ways to read its code, the likeliest first
    day: datetime.date | None  # of the log's latest timestamp
    is_flaky: bool  # by its own words


def read_issue(text: str, failure: Crash | None = None) -> Issue:
    """Read a bug report's scripts, versions and date.

    `failure` is the one that the report shows. It tells which of several scripts fails.
    """
    text = re.sub("\r\n?", "\n", text).replace("\xa0", " ")
    installed = INSTALLED.findall(text)
    named = versions_in(text, ()).keys() - {"python"}
    scripts = scripts_in(text, failure, named | {*map(distribution, installed)})
    imports = scripts[0].imports if scripts else ()
    stated = versions_in(text, imports)
    for name, beside in versions_in(blocks_with_errors(text), imports).items():
        if name in stated:  # a version that stands beside the error is the likeliest to fail
            order = sorted(stated[name].failing, key=lambda each: each not in beside.failing)
            stated[name] = replace(stated[name], failing=tuple(order))
    every = dict.fromkeys(name for script in scripts for name in script.imports)
    known = [name for name in every if name.lower() in WELL_KNOWN]
    pinned = re.findall(rf"({NAME})==", " ".join(_INSTALL.findall(text)))
    # A folder's name may be another project's on the index, so it takes a second sign.
    signs = {*WELL_KNOWN, *re.findall(r"\w+", text.lstrip().partition("\n")[0].lower())}
    sure = (name for name in installed if name.lower() in signs or distribution(name) in stated)
    names = [*known, *pinned, *sure]
    names += [name for name in every if distribution(name) in stated]
    names += ["tensorflow"] if "tensorflow" in stated or " tensorflow/core/" in text else []
    possible = filter(_PACKAGE.fullmatch, map(distribution, names))
    needed = (name for name in possible if name not in _NOT_NEEDED or name in every)
    return Issue(
        python=python_in(text, stated.get("python", Versions())),
        packages={name: stated.get(name, Versions()) for name in needed if name != "google"},
        scripts=scripts,
        day=_latest_day(text),
        is_flaky=bool(_SOMETIMES.search(text)),
    )


def _latest_day(text: str) -> datetime.date | None:
    try:
        return datetime.date.fromisoformat(max(_STAMP.findall(text)))
    except ValueError:  # there is none, or it is no date
        return None
