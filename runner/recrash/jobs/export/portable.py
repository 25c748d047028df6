"""Rewrites a stored failure's repro and files so that another machine can run them."""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from recrash.jobs.export.choose import Failure
from recrash.jobs.export.lock import lock_packages
from recrash.jobs.export.scrubber import Scrubber, is_python
from recrash.model.errors import BadInput, CannotRun
from recrash.model.export import BundledFile
from recrash.model.job import Environment
from recrash.model.patterns import regex
from recrash.model.redactor import Redactor
from recrash.model.repro import Expect, Repro
from recrash.model.secrets import HIDDEN
from recrash.model.text import first_few, minor_version, size_text
from recrash.spec.bundle import MOST_BYTES, MOST_FILES
from recrash.workspace.gather import Usage, files_in, gather
from recrash.workspace.provenance import is_known_to_matter, provenance_of

ROOT = Path("/bundle")  # stands for wherever the bundle is unpacked
_FEWEST_ATTEMPTS, _MOST_ATTEMPTS = 3, 1000
_LONGEST_SEARCHED = 2**20  # bytes of each file that are searched for secrets
_BUILT = regex(r"/(build|dist|target|node_modules)/|.*\.egg-info/")
# These inherited variables describe this machine more than the repro.
_NOT_CARRIED = ("LANG", "LC_", "PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "CUDA_")


@dataclass(frozen=True)
class Portable:
    repro: Repro  # its paths are under ROOT
    files: Mapping[str, BundledFile]  # by their names in the bundle
    requirements: tuple[str, ...]
    scrubber: Scrubber
    caveats: tuple[str, ...]


def make_portable(failure: Failure, usage: Usage, redactor: Redactor) -> Portable:
    context = failure.context
    original, environment = context.repro, context.environment or Environment("")
    inherited = context.provenance.variables
    search_path = {name: inherited[name] for name in inherited.keys() & {"PYTHONPATH"}}
    with_path = replace(original, env={**search_path, **original.env})
    gathered = gather(with_path, environment.python, failure.crash, usage)
    lock = lock_packages(gathered, environment, failure.crash)
    withheld = list(gathered.withheld)
    sources = {f"files/{name}": Path(path) for name, path in gathered.repro.files.items()}
    for name, path in lock.local.items():
        project = files_in(name, str(path), withheld)
        sources |= {n: Path(f) for n, f in project if not _BUILT.match(n.removeprefix(name))}
    raw = _read(sources)
    scrubber = _scrubber(original, environment, raw, redactor)
    files = {
        name: replace(file, content=scrubber.content(name, file.content))
        for name, file in raw.items()
    }
    env = {**_carried(inherited), **gathered.repro.env}
    if search_path and env["PYTHONPATH"] == search_path["PYTHONPATH"]:
        env = {name: v for name, v in env.items() if name != "PYTHONPATH" or "/" not in v[:1]}
    # Hide again: an earlier release may have stored a secret that it did not recognise.
    hidden = redactor.hide_in_repro(replace(gathered.repro, env=env, expect=Expect()))
    scrubbed = scrubber.paths(hidden)
    secret = sorted(name for name, value in scrubbed.env.items() if HIDDEN in value)
    repro = replace(
        scrubbed,
        variant=None,
        files={name: str(ROOT / "files" / name) for name in gathered.repro.files},
        env={name: value for name, value in scrubbed.env.items() if name not in secret},
        python=minor_version(environment.version) or None,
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
    requirements = tuple(map(scrubber.record, lock.requirements))
    return Portable(repro, files, requirements, scrubber, tuple(map(scrubber.record, caveats)))


def attempts_to_see(failures: int, attempts: int) -> int:
    """Return how many attempts it takes to see a failure again, up to `_MOST_ATTEMPTS`.

    That many miss it only once in a thousand times, even at two thirds of the measured rate.
    """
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


def _scrubber(
    repro: Repro, environment: Environment, files: Mapping[str, BundledFile], redactor: Redactor
) -> Scrubber:
    for name, file in files.items():
        if b"\0" not in (start := file.content[:_LONGEST_SEARCHED]):
            redactor.learn_text(start.decode(errors="replace"), is_python(name, start))
    folders = [repro.cwd] if repro.cwd else []
    folders += map(str, Path(environment.python).parent.parent.glob("lib/python*/site-packages"))
    return Scrubber(redactor, [*folders, *map(os.path.realpath, folders)])


def _carried(inherited: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in inherited.items()
        if is_known_to_matter(name) and not name.startswith(_NOT_CARRIED) and value[:1] != "/"
    }


def _changed(failure: Failure) -> Iterator[str]:
    repro, was = failure.context.repro, failure.context.provenance
    now = provenance_of(repro, {}, was.modules)
    # The YAML file itself is not read again: the repro comes from the store.
    unread = {os.path.basename(path or "") for path in (repro.path, repro.requirements)}
    then, digests = {**was.files, **was.modules}, {**now.files, **now.modules}
    changed = (name for name, digest in digests.items() if then.get(name, digest) != digest)
    return (name for name in changed if name in repro.files or name not in unread)


def _listing(title: str, names: list[str]) -> list[str]:
    return [f"{title}: {first_few(names, 10)}."] if names else []
