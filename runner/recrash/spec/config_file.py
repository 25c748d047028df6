"""Reads a config file into settings."""

import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator

from recrash.model.config import Config, Sampling
from recrash.model.formats import RUN_FORMATS
from recrash.spec.documents import read_documents
from recrash.spec.fields import (
    Age,
    Capture,
    Count,
    Duration,
    Filled,
    Section,
    Share,
    Size,
    Texts,
    Variables,
    validate,
)
from recrash.spec.rules import RulesSection

if TYPE_CHECKING:
    Format = str
else:
    Format = Literal[tuple(RUN_FORMATS)]


def _nonzero_age(age: float) -> float:
    if not age:
        raise ValueError("0 could mean never or at once. Give an age such as 30d, or leave it out.")
    return age


class SamplingSection(Section):
    min_attempts: Count | None = None
    max_attempts: Count | None = None
    precision: Share | None = None
    time_per_repro: Duration | None = None
    on_suspicion: Count | None = None


class ConfigDocument(Section):
    """A recrash config. configs/default.yaml explains each key."""

    results: Filled | None = None
    format: Format | None = None
    fail_on: Literal["unexpected", "change", "never"] | None = None
    quiet: bool | None = None
    jobs: Count | None = None
    budget: Duration | None = None
    attempts: Count | None = None
    timeout: Duration | None = None
    memory: Size | None = None
    env: Variables | None = None
    capture: Capture | None = None
    sampling: SamplingSection | None = None
    refresh: bool | None = None
    keep_evidence: Annotated[Age, AfterValidator(_nonzero_age)] | None = None
    notify: Texts | None = None
    signatures: RulesSection | None = None


def read_config(path: Path) -> Config:
    documents = read_documents(path)
    if len(documents) > 1:
        raise documents[1].error((), "a config is one document", "Remove the `---` above this.")
    config = Config(path=os.path.abspath(path))
    if not documents:
        return config
    written = validate(ConfigDocument, documents[0])
    given = _given(written)
    if written.results:
        given["results"] = os.path.abspath(path.parent / os.path.expanduser(written.results))
    if written.signatures:
        given["signatures"] = written.signatures.to_record()
    if written.sampling:
        given["sampling"] = sampling = Sampling(**_given(written.sampling))
        if written.sampling.max_attempts and sampling.max_attempts < sampling.min_attempts:
            problem = f"`max_attempts` is below `min_attempts` ({sampling.min_attempts})"
            cure = "Raise it, or lower `min_attempts`."
            raise documents[0].error(("sampling", "max_attempts"), problem, cure)
    return dataclasses.replace(config, **given)


def _given(section: Section) -> dict[str, Any]:
    return {key: getattr(section, key) for key in section.model_fields_set}
