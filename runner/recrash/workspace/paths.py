"""What a path is to a project: a source, an installed file, litter, or credentials."""

import os
import re
from collections.abc import Iterable, Iterator

from recrash.model.crash import PythonFrame
from recrash.model.patterns import regex

BYTECODE = "__pycache__"
SHARED_MEMORY = "/dev/shm"
_VERSION_CONTROL = (".git", ".hg", ".svn")
_PROJECT_MARKS = (*_VERSION_CONTROL, "pyproject.toml", "setup.py", "setup.cfg")
_PACKAGES = regex(r"(?:^|[/\\])(?:site|dist)-packages[/\\]+")
_PYTHONS_FOLDER = regex(r"(^|/)lib(64)?/python\d[^/]*/|^<frozen ")
_LITTER = regex(
    r"__pycache__|node_modules|\.(git|hg|svn|tox|nox|\w+_cache|DS_Store)|.*\.pyc"
    r"|.*-[0-9a-f]{10}\.(md|tar\.gz)"  # an earlier export
)
_OF_A_FRAMEWORK = regex(
    r"/(\.pytest_cache|torchelastic_\w+|torchinductor_[^/]+|pymp-\w+|ompi\.[\w.-]+|\.triton|\.nv)/"
    r"|/(__autograph_generated_file\w+\.py|pytorch-errorfile-\w+\.pickle|\.keras/keras\.json)$"
    r"|^/dev/shm/(torch_|nccl-|cuda\.shm\.|sem\.mp-)"
)
_CREDENTIALS = regex(
    r"\.env(rc|\..*)?|.*\.env|\.(netrc|pypirc|npmrc|pgpass|git-credentials|ssh|aws|gnupg|kube)"
    r"|id_(rsa|dsa|ecdsa|ed25519)(_\w+)?|.*\.(pem|key|p12|pfx|ppk|jks|keystore|keytab|kdbx)"
    r"|.*\.tf(vars|state)(\..*)?|kubeconfig|kaggle\.json"
    # Not tokens.txt or pad_token.txt, which belong to a tokenizer.
    r"|\.?(([\w-]+[_-])?(credentials|secrets?|passwords?|(api|private)[_-]?(keys?|token)"
    r"|service[_-]?account[\w-]*)|((access|auth|hf|github|gh)[_-])?token)"
    r"(\.(txt|json|ya?ml|toml|ini|cfg|csv|pickle))?",
    re.IGNORECASE,
)
_PRIVATE_KEY = regex(rb'\A\s*-----BEGIN [A-Z ]*PRIVATE KEY|"private_key": *"-----BEGIN')


def ancestors(path: str) -> Iterator[str]:
    """Yield the folders above an absolute path, nearest first."""
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def from_folder(path: str, folder: str | None) -> str:
    """Return a path relative to a folder if it lies within it, and otherwise as it is."""
    return os.path.relpath(path, folder) if folder and is_within(path, folder) else path


def nearest_existing(path: str) -> str:
    return next(filter(os.path.exists, (path, *ancestors(path))))


def home_folder() -> str:
    return os.path.realpath(os.path.expanduser("~"))


def project_folder(folder: str) -> str:
    """Return the top of the project that a folder is in, or else the folder itself."""
    home = home_folder()
    for place in (folder, *ancestors(folder)):
        if is_within(home, place):
            break
        if any(os.path.exists(f"{place}/{mark}") for mark in _PROJECT_MARKS):
            return place
    return folder


def is_environment(folder: str) -> bool:
    return any(os.path.exists(f"{folder}/{mark}") for mark in ("pyvenv.cfg", "conda-meta"))


def is_installed(path: str) -> bool:
    """Tell whether a source file is Python's or an installed package's."""
    return is_in_package(path) or is_standard_library(path)


def is_in_package(path: str) -> bool:
    """Tell whether a source file is an installed package's. The path may be another machine's."""
    return bool(_PACKAGES.search(path))


def is_standard_library(path: str) -> bool:
    return bool(_PYTHONS_FOLDER.search(path)) and not is_in_package(path)


def short_path(path: str) -> str:
    """Return an installed package's file as `numpy/core/a.py`, and any other file as it is."""
    return _PACKAGES.split(path)[-1]


def own_frames(stack: Iterable[PythonFrame]) -> list[PythonFrame]:
    """Return the frames that are in the user's own code, in the same order."""
    return [frame for frame in stack if not is_installed(frame.file or "")]


def is_litter(path: str) -> bool:
    """Tell whether a path is a tool's by-product: a cache, an environment, history or a store."""
    if _LITTER.fullmatch(os.path.basename(path)):
        return True
    return os.path.isdir(path) and (is_environment(path) or os.path.exists(f"{path}/recrash.db"))


def is_frameworks_own(path: str) -> bool:
    """Tell whether a path is a temporary file or a cache that a framework keeps for itself."""
    return bool(_OF_A_FRAMEWORK.search(path))


def is_named_like_credentials(name: str) -> bool:
    return bool(_CREDENTIALS.fullmatch(name))


def holds_credentials(name: str, path: str) -> bool:
    """Tell whether a file holds credentials, by its name within the project or by how it starts."""
    if is_named_like_credentials(os.path.basename(name)) and not os.path.isdir(path):
        return True
    if any(part.startswith(".") and _CREDENTIALS.fullmatch(part) for part in name.split("/")):
        return True
    if {"secrets", "credentials"} & set(name.lower().split("/")[:-1]) and name[-3:] != ".py":
        return True
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return bool(_PRIVATE_KEY.search(file.read(1024)))
