"""Tells from a crash which resource the program ran out of."""

import re

from recrash.model.attempt import Resource
from recrash.model.crash import Crash

_WORDS = {
    Resource.DESCRIPTORS: r"too many open files|\bEMFILE\b|filedescriptor out of range",
    Resource.THREADS: r"can't start new thread|pthread_create|thread creation failed",
    Resource.MEMORY: r"MemoryError|bad_alloc|memory limit|out of memory|cannot allocate memory"
    r"|\bOOM\b|killed by the system|SIGKILL",
}


def exhausted(crash: Crash) -> Resource | None:
    text = f"{crash.type} {crash.message}"
    found = (resource for resource, words in _WORDS.items() if re.search(words, text, re.I))
    earlier = crash.cause or crash.context
    return next(found, None) or (exhausted(earlier) if earlier else None)
