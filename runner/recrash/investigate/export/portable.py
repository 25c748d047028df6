"""A stored failure's repro and files, as another machine can run them."""

import contextlib
import math
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from recrash.campaign.provenance import provenance_of
from recrash.investigate.export.choose import Failure
from recrash.investigate.export.gather import files_in, gather
from recrash.investigate.export.lock import lock_packages
from recrash.investigate.export.scrub import Scrubber
from recrash.model.config import Config
from recrash.model.errors import BadInput, CannotRun
from recrash.model.export import BundledFile
from recrash.model.job import Environment
from recrash.model.repro import Expect, Repro
from recrash.model.secrets import HIDDEN
from recrash.model.text import size_text
from recrash.spec.bundle import MOST_BYTES, MOST_FILES
from recrash.spec.repro_file import read_repros

ROOT = Path("/bundle")  # stands for wherever it is unpacked
_FEWEST_ATTEMPTS, _MOST_ATTEMPTS = 3, 1000
_LONGEST_SEARCHED = 2**20  # for secrets, of each file
_BUILT = re.compile(r"/(build|dist|target|node_modules)/|.*\.egg-info/")
# Inherited, but they describe this machine more than the repro.
_NOT_CARRIED = ("LANG", "LC_", "PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "CUDA_")


@dataclass(frozen=True, slots=True)
class Portable:
    repro: Repro  # its paths are under ROOT
    files: Mapping[str, BundledFile]  # by their names in the bundle
    requirements: tuple[str, ...]
    scrubber: Scrubber
    caveats: tuple[str, ...]


def make_portable(failure: Failure) -> Portable:
    context = failure.context
    original, environment = context.repro, context.environment or Environment("")
    inherited = context.provenance.variables
    search_path = {name: inherited[name] for name in inherited.keys() & {"PYTHONPATH"}}
    with_path = replace(original, env={**search_path, **original.env})
    gathered = gather(with_path, environment.python, failure.crash)
    lock = lock_packages(gathered, environment, failure.crash)
    withheld = list(gathered.withheld)
    sources = {f"files/{name}": Path(path) for name, path in gathered.repro.files.items()}
    for name, path in lock.local.items():
        project = files_in(name, path, withheld)
        sources |= {n: file for n, file in project if not _BUILT.match(n.removeprefix(name))}
    raw = _read(sources)
    scrubber = _scrubber(original, environment, raw)
    files = {
        name: replace(file, content=scrubber.content(file.content)) for name, file in raw.items()
    }
    env = {**_carried(inherited), **gathered.repro.env}
    if search_path and env["PYTHONPATH"] == search_path["PYTHONPATH"]:
        env = {name: v for name, v in env.items() if name != "PYTHONPATH" or "/" not in v[:1]}
    scrubbed = scrubber.record(replace(gathered.repro, env=env, expect=Expect()))
    secret = sorted(name for name, value in scrubbed.env.items() if HIDDEN in value)
    repro = replace(
        scrubbed,
        variant=None,
        files={name: str(ROOT / "files" / name) for name in gathered.repro.files},
        env={name: value for name, value in scrubbed.env.items() if name not in secret},
        python=".".join(environment.version.split(".")[:2]) if environment.version else None,
        packages=(),
        requirements=str(ROOT / "requirements.txt") if lock.requirements else None,
        attempts=attempts_to_see(
            failure.series.by_signature[failure.signature.id], failure.series.attempts
        ),
        expect=Expect(None, signatures=tuple(failure.series.by_signature)),
    )
    altered = [name.removeprefix("files/") for name in raw if raw[name] != files[name]]
    caveats = (
        *_listing("Changed since the failure was recorded", list(_changed(failure))),
        *_listing("On the stack, but not in the bundle", list(gathered.beyond)),
        *_listing("Secrets or local paths were taken out of", altered),
        *_listing("Left out, as files that may hold credentials", withheld),
        *_listing("Left out as secret, to be set in the environment", secret),
        *lock.caveats,
    )
    requirements = tuple(map(scrubber.text, lock.requirements))
    return Portable(repro, files, requirements, scrubber, tuple(map(scrubber.text, caveats)))


def attempts_to_see(failures: int, attempts: int) -> int:
    """Enough to miss it only once in a thousand times, even at two thirds of the measured rate."""
    if failures == attempts:
        return _FEWEST_ATTEMPTS
    return min(
        _MOST_ATTEMPTS, math.ceil(math.log(0.001) / math.log1p(-failures / attempts * 2 / 3))
    )


def _read(sources: Mapping[str, Path]) -> dict[str, BundledFile]:
    try:
        sizes = {path: path.stat().st_size for path in sources.values()}
        if sum(sizes.values()) > MOST_BYTES or len(sources) > MOST_FILES:
            largest = max(sizes, key=sizes.__getitem__)
            raise BadInput(
                f"its files come to more than {size_text(MOST_BYTES)}, or {MOST_FILES:,} files",
                f"Make the repro need less. The largest is {largest}.",
            )
        return {
            name: BundledFile(path.read_bytes(), bool(path.stat().st_mode & 0o100))
            for name, path in sources.items()
        }
    except OSError as error:
        raise CannotRun(f"cannot be read: {error.strerror}", place=error.filename) from None


def _scrubber(repro: Repro, environment: Environment, files: Mapping[str, BundledFile]) -> Scrubber:
    starts = (file.content[:_LONGEST_SEARCHED] for file in files.values())
    texts = [start.decode(errors="replace") for start in starts if b"\0" not in start]
    for step in repro.steps:
        texts += [step.code or "", shlex.join([*step.command, *step.args]), *step.command]
    texts += [command[-1] for command in repro.setup]
    folders = [repro.cwd] if repro.cwd else []
    folders += map(str, Path(environment.python).parent.parent.glob("lib/python*/site-packages"))
    variables = {**repro.env, **_variables_as_written(repro)}
    return Scrubber(variables, texts, [*folders, *map(os.path.realpath, folders)])


def _variables_as_written(repro: Repro) -> Mapping[str, str]:
    """The store never held the secret ones, but the repro's files may repeat them."""
    if repro.path and HIDDEN in "".join(repro.env.values()):
        with contextlib.suppress(BadInput):
            for written in read_repros(Path(repro.path), Config()):
                if written.variant == repro.variant and written.env.keys() <= repro.env.keys():
                    return written.env
    return {}


def _carried(inherited: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in inherited.items()
        if not name.startswith(_NOT_CARRIED) and not value.startswith("/")
    }


def _changed(failure: Failure) -> Iterator[str]:
    repro, then = failure.context.repro, failure.context.provenance.files
    # The YAML file itself is not read again: the repro comes from the store.
    now = provenance_of(replace(repro, path=None, requirements=None), {}).files
    return (name for name, digest in now.items() if then.get(name, digest) != digest)


def _listing(title: str, names: list[str]) -> list[str]:
    more = f" and {len(names) - 10} more" if names[10:] else ""
    return [f"{title}: {', '.join(names[:10])}{more}."] if names else []
