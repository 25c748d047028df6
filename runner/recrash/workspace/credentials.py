"""The secrets in a repro's files of credentials, which it may read and then print."""

import contextlib
import itertools
import os

from recrash.model.encoding import decoded_blocks
from recrash.model.redactor import Redactor
from recrash.model.repro import Repro
from recrash.workspace.paths import is_litter, is_named_like_credentials

_MOST_LOOKED_AT, _MOST_FOLDERS = 1000, 50  # entries of one folder, and folders
_LARGEST = 64 * 1024


def learn_secrets(redactor: Redactor, repro: Repro) -> None:
    """Teach the redactor a repro's secrets, including those in its folder and one level below."""
    redactor.learn(repro)
    top = [*repro.files.values(), *(_listing(repro.cwd) if repro.cwd else ())]
    folders = (path for path in top if os.path.isdir(path) and not is_litter(path))
    below = itertools.chain.from_iterable(map(_listing, itertools.islice(folders, _MOST_FOLDERS)))
    for path in (*top, *below):
        if is_named_like_credentials(os.path.basename(path)) and os.path.isfile(path):
            with contextlib.suppress(OSError), open(path, "rb") as file:
                text = "".join(decoded_blocks([file.read(_LARGEST)])).replace("\r\n", "\n").strip()
                is_bare = len(text.split()) == 1 and "=" not in text.rstrip("=") and text[0] != "{"
                redactor.learn_text(f"secret={text}" if is_bare else text)


def _listing(folder: str) -> list[str]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return [entry.path for entry in itertools.islice(entries, _MOST_LOOKED_AT)]
    return []
