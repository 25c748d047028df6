"""The secrets in a repro's files of credentials, which it may read and then print."""

import contextlib
import itertools
import os

from recrash.model.encoding import decoded_blocks
from recrash.model.redactor import Redactor
from recrash.model.repro import Repro
from recrash.workspace.paths import is_named_like_credentials

_MOST_LOOKED_AT = 1000
_LARGEST = 64 * 1024


def teach(redactor: Redactor, repro: Repro) -> None:
    """Teach the redactor a repro's secrets, including those in its files and in its folder."""
    redactor.learn(repro)
    paths = list(repro.files.values())
    with contextlib.suppress(OSError), os.scandir(repro.cwd or os.devnull) as entries:
        paths += (entry.path for entry in itertools.islice(entries, _MOST_LOOKED_AT))
    for path in paths:
        if is_named_like_credentials(os.path.basename(path)) and os.path.isfile(path):
            with contextlib.suppress(OSError), open(path, "rb") as file:
                text = "".join(decoded_blocks([file.read(_LARGEST)])).replace("\r\n", "\n").strip()
                is_bare = len(text.split()) == 1 and "=" not in text.rstrip("=") and text[0] != "{"
                redactor.learn_text(f"secret={text}" if is_bare else text)
