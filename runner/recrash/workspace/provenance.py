"""What a repro ran on, and whether that is still what it would run on."""

import contextlib
import fnmatch
import hashlib
import itertools
import os
import subprocess
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from recrash.model.patterns import regex
from recrash.model.repro import Repro
from recrash.model.secrets import is_secret
from recrash.model.stored import Provenance
from recrash.workspace import files
from recrash.workspace.paths import is_within

# Only these inherited variables are kept: the others rarely matter, and may be private.
# Set inside hooks and aliases. They would point a private checkout's git at the user's repository.
LOCATING_VARIABLES = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"),
)
_KNOWN_TO_MATTER = regex(
    r"(PYTHON|TF_(?!VAR_|CLI_|TOKEN_|LOG|WORKSPACE|CLOUD_|DATA_DIR|PLUGIN_CACHE)|KERAS_|XLA_|CUDA_"
    r"|TORCH_|PYTORCH_|JAX_|LC_|OMP_|KMP_|MKL_|OPENBLAS_|MALLOC_|LD_|DYLD_|OBJC_|ASAN_).*"
    r"|LANG|TZ|GLIBC_TUNABLES"
)
_READ_BY_NAME = regex(rb"""(?:environ(?:\.get)?|getenv)\s*[\[(]\s*["'](\w+)|\$\{?([A-Z]\w+)""")
_QUOTED_NAME = regex(rb"""["']([A-Z][A-Z\d_]+)["']""")
# They differ from one shell to the next, and say nothing about the program.
_OF_THE_SESSION = regex(r"(OLD)?PWD|PATH|TMPDIR|SHLVL|(COLOR)?TERM.*|COLUMNS|LINES|SSH_.*")
_TEST_FILES = ("test_*.py", "*_test.py", "conftest.py")
_LARGEST_HASHED = 32 * 2**20
_MOST_FILES, _MOST_READ = 2000, 50
_CLOCK_TICK = 20_000_000  # nanoseconds by which a file's time may lag


def provenance_of(
    repro: Repro, commits: dict[str, str | None], modules: Iterable[str] = ()
) -> Provenance:
    """Return what a repro runs on: digests of its files, its commit and its variables.

    `commits` caches each folder's commit between calls. `modules` are named as in a Provenance.
    """
    sources = dict(repro.files)
    for path in filter(None, (repro.path, repro.requirements)):
        sources.setdefault(os.path.basename(path), path)
    folder = _folder(repro)
    if folder not in commits:
        commits[folder] = _commit(Path(folder))
    walked = (each for name, source in sorted(sources.items()) for each in _files_in(name, source))
    listed = dict(itertools.islice(walked, _MOST_FILES))
    texts = [text for step in repro.steps for text in (step.code or "", *step.words)]
    variables = _variables_read("\n".join(texts).encode(errors="backslashreplace"))
    for path in (path for path in listed.values() if path.endswith((".py", ".sh"))):
        variables |= _variables_read(_content(path))
    bare = Provenance(
        files={name: digest(path) for name, path in listed.items()},
        commit=commits[folder],
        variables={k: v for k, v in sorted(os.environ.items()) if is_known_to_matter(k)},
        variables_read=variables,
    )
    named = (os.path.join(folder, name) for name in modules)
    return with_modules(bare, repro, [*named, *_sources_of_commands(repro)])


def is_known_to_matter(variable: str) -> bool:
    return bool(_KNOWN_TO_MATTER.fullmatch(variable))


def with_modules(known: Provenance, repro: Repro, paths: Iterable[str]) -> Provenance:
    """Return a provenance with more of the repro's own source files added."""
    modules, variables, folder = dict(known.modules), dict(known.variables_read), _folder(repro)
    for path in set(paths).difference(repro.files.values()):
        modules[os.path.relpath(path, folder) if is_within(path, folder) else path] = digest(path)
        variables |= _variables_read(_content(path))
    return replace(
        known, modules=dict(sorted(modules.items())), variables_read=dict(sorted(variables.items()))
    )


class SourceGuard:
    """Notices edits to the code that attempts run, so that two programs are not counted as one."""

    def __init__(self, repro: Repro, provenance: Provenance) -> None:
        self._repro = repro
        self.provenance = provenance
        self._began = time.time_ns() - _CLOCK_TICK
        in_place = [path for path in repro.files.values() if repro.cwd and os.path.isfile(path)]
        named = (os.path.join(_folder(repro), name) for name in provenance.modules)
        self._known = {path: (_ctime_and_size(path), digest(path)) for path in (*in_place, *named)}
        self._seen = set(self._known)

    def among_known(self, loaded: Iterable[str]) -> tuple[str, ...]:
        return tuple(path for path in loaded if path in self._known)

    def edited(self, loaded: Iterable[str]) -> str | None:
        """Return a source file that has been edited, if any.

        `loaded` are the modules that an attempt loaded. New ones are added to the provenance.
        """
        new = [path for path in loaded if path not in self._seen]
        self._seen.update(new)
        # A module that is not among the real files was made by the attempt, in its view.
        versions = {path: version for path in new if (version := _ctime_and_size(path))}
        for path, version in versions.items():
            if self._began + _CLOCK_TICK < version[0] <= time.time_ns():
                if self._repro.real_files or any(is_within(path, s) for s in self._repro.share):
                    continue  # an attempt may have written it, since its writes are real here
                return path
            self._known[path] = (version, digest(path))
        if versions:
            learned = versions.keys() & self._known.keys()
            self.provenance = with_modules(self.provenance, self._repro, learned)
        for path, (then, content) in self._known.items():
            if (now := _ctime_and_size(path)) != then:
                if digest(path) != content:
                    return path
                self._known[path] = (now, content)
        return None


def digest(path: str) -> str:
    try:
        status = os.stat(path)
        if status.st_size > _LARGEST_HASHED or not os.path.isfile(path):
            return f"{status.st_size}@{status.st_mtime_ns}"
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:16]
    except OSError:
        return "unreadable"


def _folder(repro: Repro) -> str:
    return os.path.dirname(repro.path) if repro.path else repro.cwd or "."


def _files_in(name: str, source: str) -> Iterator[tuple[str, str]]:
    if not os.path.isdir(source):
        yield name, source
        return
    with contextlib.suppress(OSError):
        yield from (each for each in files.walk(name, source) if os.path.isfile(each[1]))


def _sources_of_commands(repro: Repro) -> Iterator[str]:
    """Yield the scripts, programs and test files that a repro's commands would read.

    Attempts report the modules that they import, but not what a shell or pytest reads.
    """
    if not repro.cwd or not any(step.command or step.module for step in repro.steps):
        return
    from recrash.workspace.needs import Needs

    needed = map(str, Needs(repro, _MOST_READ).files)
    code = [path for path in needed if path.endswith((".py", ".sh")) or os.access(path, os.X_OK)]
    yield from code
    if any(step.runs_pytest for step in repro.steps):
        names_tests = any(map(_is_test_file, files.named_files(repro)))
        folders = files.named_folders(repro) or ([] if names_tests else [repro.cwd])
        walked = (path for folder in folders for _, path in _files_in("", folder))
        yield from filter(_is_test_file, itertools.islice(walked, 5 * _MOST_FILES))


def _is_test_file(path: str) -> bool:
    return any(fnmatch.fnmatch(os.path.basename(path), pattern) for pattern in _TEST_FILES)


def _variables_read(source: bytes) -> dict[str, str]:
    """Return the environment variables that some code names, each with a digest of its value."""
    names = {(one or other).decode() for one, other in _READ_BY_NAME.findall(source)}
    names |= {name.decode() for name in _QUOTED_NAME.findall(source)} & os.environ.keys()
    return {name: _value_digest(name) for name in names if not _OF_THE_SESSION.fullmatch(name)}


def _value_digest(name: str) -> str:
    value = os.environ.get(name)
    if value is None or is_secret(name, value):  # a short secret could be guessed from its digest
        return "unset" if value is None else "set"
    return hashlib.sha256(os.fsencode(value)).hexdigest()[:8]


def _content(path: str) -> bytes:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read(_LARGEST_HASHED)
    return b""


def _ctime_and_size(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size


def _commit(folder: Path) -> str | None:
    if not any(os.path.exists(place / ".git") for place in (folder, *folder.parents)):
        return None
    try:
        done = subprocess.run(
            ["git", "rev-parse", "--verify", "--quiet", "HEAD"],
            cwd=folder,
            env={name: each for name, each in os.environ.items() if name not in LOCATING_VARIABLES},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=10,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.strip() or None
