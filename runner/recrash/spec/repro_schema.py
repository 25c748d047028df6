"""The keys of a repro document. Their descriptions reach editors through the JSON Schema."""

import re
from typing import Annotated, Any, Literal, Self

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator
from pydantic_core import PydanticCustomError

from recrash.factors import BY_NAME, FACTORS, Factor
from recrash.model.crash import Kind
from recrash.model.repro import FactorSetting
from recrash.model.text import setting_text
from recrash.spec.documents import Blank
from recrash.spec.fields import (
    SCALAR,
    SCALARS,
    Capture,
    Count,
    Date,
    Delay,
    Duration,
    Filled,
    Pattern,
    Patterns,
    Section,
    Size,
    Text,
    Texts,
    Tolerance,
    Variables,
    Words,
    did_you_mean,
    listed,
)
from recrash.system import PLATFORMS, usual_spelling

RUNNERS = ("script", "code", "module", "command")


def about(description: str, default: Any = None) -> Any:
    return Field(default, description=description)


def one_or_more(item: Any) -> BeforeValidator:
    return BeforeValidator(listed, json_schema_input_type=item | list[item])


def check_requirement(text: str) -> str:
    if not re.match(r"[./~]|[\w+]+://|.*\.(whl|zip|tar\.gz)$", text):
        try:
            Requirement(text)
        except InvalidRequirement:
            raise ValueError(f"{text!r} is not a package. Write it like numpy==1.26.4.") from None
    return text


def _rejoined(items: Any) -> Any:
    """Join the parts of a requirement that YAML split at a comma, as in `[numpy>=1.20,<2]`."""
    joined: list[Any] = []
    for item in listed(items):
        if joined and isinstance(joined[-1], str) and str(item).startswith((*"<>=!", "~=")):
            joined[-1] += f",{item}"
        else:
            joined.append(item)
    return joined


def _platform(name: str) -> str:
    if (usual := usual_spelling(name)) not in PLATFORMS:
        raise ValueError(
            f"{name!r} is no platform. Write linux or macos, x86_64 or arm64, or one of each,"
            " as in linux-x86_64."
        )
    return usual


def _named_copies(value: Any) -> Any:
    """Return `files` as pairs of a copy's name and its path.

    For a list each name is None, since the paths decide the names.
    """
    if not isinstance(value, dict):
        return [(None, path) for path in listed(value)]
    for name in value:
        if name.startswith("/") or {"", ".", ".."} & set(name.split("/")):
            raise ValueError(f"{name!r} cannot name a copy. Write it like data/vocab.txt.")
    return list(value.items())


def _factor_settings(written: dict[str, str | tuple[str, ...]]) -> dict[str, FactorSetting]:
    settings: dict[str, FactorSetting] = {}
    for key, value in written.items():
        if key not in BY_NAME:
            cure = did_you_mean(key, sorted(BY_NAME))
            raise PydanticCustomError("unknown_key", "unknown key", {"key": key, "cure": cure})
        factor = BY_NAME[key]
        if factor.takes_sites and value:
            texts = [value] if isinstance(value, str) else value
            sites = [str(_one_setting(factor, text)) for text in texts]
            settings[key] = tuple(sites if factor.allows_repeats else dict.fromkeys(sites))
        elif isinstance(value, str):
            settings[key] = _one_setting(factor, value)
        else:
            raise _bad_setting(factor, setting_text(value))
    return settings


def _one_setting(factor: Factor, text: str) -> FactorSetting:
    setting = factor.read(text)
    if setting is None:
        raise _bad_setting(factor, repr(text))
    return setting


def _bad_setting(factor: Factor, shown: str) -> PydanticCustomError:
    context = {"key": factor.name, "text": shown, "cure": f"Give {factor.accepts}."}
    return PydanticCustomError("bad_setting", "bad setting", context)


def _factor_schema(factor: Factor) -> dict[str, Any]:
    return {**(SCALARS if factor.takes_sites else SCALAR), "description": f"Give {factor.accepts}."}


def _text_or_texts(value: Any) -> str | tuple[str, ...]:
    return tuple(map(str, value)) if isinstance(value, list) else str(value)


Factors = Annotated[
    dict[str, Annotated[str | tuple[str, ...], BeforeValidator(_text_or_texts)]],
    AfterValidator(_factor_settings),
    WithJsonSchema(
        {
            "type": "object",
            "properties": {factor.name: _factor_schema(factor) for factor in FACTORS},
            "additionalProperties": False,
        }
    ),
]
Files = Annotated[
    tuple[tuple[str | None, Filled], ...],
    BeforeValidator(_named_copies),
    WithJsonSchema({"anyOf": [SCALARS, {"type": "object", "additionalProperties": SCALAR}]}),
]
Packages = Annotated[
    tuple[Annotated[Filled, AfterValidator(check_requirement)], ...],
    BeforeValidator(_rejoined),
    WithJsonSchema(SCALARS),
]
Platform = Annotated[str, AfterValidator(_platform), WithJsonSchema({"enum": list(PLATFORMS)})]


class ExpectSection(Section):
    verdict: Literal["passed", "failing", "flaky"] | None = about(
        "With none, a repro that names a crash is expected to fail at least once."
    )
    type: Texts = about("The exception's class or the signal's name; any of a list.", ())
    kind: Kind | None = None
    message: Filled | None = about("A part of the message.")
    signature: Texts = about("A signature id; any of a list.", ())
    log: Filled | None = about("A pasted log, whose signature is the expected one.")

    @model_validator(mode="after")
    def _no_crash_in_a_pass(self) -> Self:
        if self.verdict == "passed" and self.model_fields_set != {"verdict"}:
            raise ValueError("a pass has no crash to match. Make the verdict failing or flaky.")
        return self


def _short_expect(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value.lower() in ("passed", "failing", "flaky"):
        return {"verdict": value.lower()}
    if re.fullmatch(r"[0-9a-f]{8,}", value):
        return {"signature": value}
    if "." in value or "/" in value:
        return {"log": value}
    raise ValueError(
        f"{value!r} is not known. Give passed, failing, flaky, a signature id, a log's path, "
        "or a mapping such as {verdict: failing, type: TypeError}."
    )


Expectation = Annotated[
    ExpectSection, BeforeValidator(_short_expect, json_schema_input_type=ExpectSection | str)
]


class ResultSection(Section):
    output: Pattern | None = about("A pattern. Its group, in the last line that matches.")
    file: Filled | None = about("A file or folder that the repro writes.")
    tolerance: Tolerance = about("Relative, for its numbers.", 0.0)

    @model_validator(mode="after")
    def _says_where(self) -> Self:
        if not (self.output or self.file):
            raise ValueError("nothing says where it is. Give `output` or `file`.")
        return self


class ReplaceSection(Section):
    old: Filled
    new: Text = ""


class EditSection(Section):
    file: Filled = Field(description="A file in the scratch folder.")
    prepend: Text | None = None
    append: Text | None = None
    replace: ReplaceSection | None = None
    write: Text | None = about("The file's whole new text.")
    on_output: Filled | None = about("Edit as soon as the process prints this.")
    after: Annotated[tuple[Delay, ...], one_or_more(Delay)] = about(
        "Edit after this delay, or after one drawn from [shortest, longest].", ()
    )

    @model_validator(mode="after")
    def _one_change_at_one_time(self) -> Self:
        if len(self.model_fields_set & {"prepend", "append", "replace", "write"}) != 1:
            raise ValueError("an edit makes one change. Give prepend, append, replace or write.")
        if self.on_output and self.after:
            raise ValueError("an edit happens once. Keep `on_output` or `after`.")
        if len(self.after) > 2 or list(self.after) != sorted(self.after):
            raise ValueError("`after` is not a range. Write one delay, or [shortest, longest].")
        if self.file.startswith("/") or ".." in self.file.split("/"):
            raise ValueError(f"{self.file!r} is outside the scratch folder. Name a file inside it.")
        return self


class StepSection(Section):
    script: Filled | None = about("A Python file.")
    code: Filled | None = about("Python source.")
    module: Filled | None = about("Run as `python -m` would.")
    command: Words = about("Any program and its arguments. No shell is involved.", ())
    args: Words = ()
    edit: Annotated[tuple[EditSection, ...], one_or_more(EditSection)] = about(
        "Changes to files in the scratch folder, before or while the process runs.", ()
    )


class CellSection(Section):
    when: dict[str, Texts] = Field(description="Values of axes, or `platform`, that select cells.")
    expect: Expectation | None = None
    packages: Packages = about("Added to the repro's.", ())
    env: Variables = about("Added to the repro's.", {})
    exclude_newer: Date | None = None


class MatrixSection(Section):
    python: Texts = ()
    packages: dict[str, Any] | list[Any] = about("{name: [versions]}, or a list of choices.", {})
    env: dict[str, Any] | list[Any] = about("{NAME: [values]}, or a list of mappings.", {})
    args: tuple[Words, ...] = about("Each is added to the repro's arguments.", ())
    exclude: tuple[dict[str, Texts], ...] = about("Values of axes that select cells to drop.", ())
    cells: tuple[CellSection, ...] = about("What differs in some cells. Later ones win.", ())


class ReproDocument(StepSection):
    """A recrash repro: what to run, and in which environment."""

    name: Filled | None = about("Default: the file's name.")
    description: Text | None = None
    source: Text | None = about("Where it was reported.")
    tags: Texts = ()
    steps: tuple[StepSection, ...] = about("Several processes in turn, in one scratch folder.", ())
    setup: Texts = about("Shell lines, run once before the attempts.", ())
    files: Files = about("Files, folders or patterns, copied beside the script.", ())
    cwd: Text | None = about("Run in this folder, and not in a scratch copy.")
    real_files: bool = about("Let attempts write to the real files, and not to a view.", False)
    share: Texts = about("Paths that attempts really write to, and servers that they reach.", ())
    env: Variables = about("Added to the caller's environment.", {})
    python: Filled | None = about("A version, or a path.")
    packages: Packages = ()
    requirements: Filled | None = about("A requirements file.")
    exclude_newer: Date | None = about("Resolve packages as on this day.")
    prerelease: bool = about("Allow pre-releases of packages.", False)
    platforms: Annotated[tuple[Platform, ...], one_or_more(Platform)] = ()
    requires: Texts = about("Programs without which the repro is skipped.", ())
    timeout: Duration | None = about("For one attempt: 30, 30s, 2 min.")
    memory: Size | None = about("Resident memory of the whole process tree: 4GiB.")
    attempts: Count | None = None
    matrix: MatrixSection | None = None
    fail_if_output: Texts = about("Plain text that makes an attempt a failure.", ())
    fail_if_matches: Patterns = about("Regular expressions for a line that does.", ())
    result: ResultSection | None = about("What must be the same in every attempt.")
    fail_on_thread_exception: bool = True
    fail_on_worker_crash: bool = True
    test: str | None = about("A node id. Only this test of a pytest run decides the outcome.", None)
    capture: Capture | None = about("How to get stacks out of a dying process.")
    preload: Texts = about("Modules that a warm parent imports.", ())
    factors: Factors = about("Surroundings to pin or stress.", {})
    expect: Expectation | None = about("With none, the repro is expected to pass.")

    @model_validator(mode="before")
    @classmethod
    def _bare_cwd_means_here(cls, value: Any) -> Any:
        if isinstance(value, dict) and "cwd" in value and value["cwd"] == Blank():
            return value | {"cwd": "."}
        return value
