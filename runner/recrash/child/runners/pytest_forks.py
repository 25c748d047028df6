"""Makes a pytest that has collected its tests a warm parent, whose forks each run one order."""

from __future__ import annotations

import atexit
import marshal
import os
import stat
import sys
import tempfile

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, NoReturn

_GENERATOR_STATES: dict[str, Callable[[Any], Any]] = {
    "random": lambda module: module.getstate(),
    "numpy.random": lambda module: [getattr(part, "data", part) for part in module.get_state()],
    "torch": lambda module: module.get_rng_state().tolist(),
}


class Parent:
    """Create it before pytest starts to capture. `descriptors` are as forking.py describes."""

    def __init__(self, journal: Any, tools: Any, descriptors: tuple[int, int, int]) -> None:
        self._journal, self._forking = journal, tools.load("runners/forking")
        self._descriptors, self._install_hooks = descriptors, tools.install_hooks
        self._output = os.fstat(1)
        self._outputs: list[int] = []
        # What pytest captures into: each file's content, and its descriptors with their offsets.
        self._nameless: dict[int, tuple[bytes, dict[int, int]]] = {}
        self._as_imported: dict[str, Any] = {}
        for name in _GENERATOR_STATES:
            tools.when_imported(name, self._note_generator)

    def _note_generator(self, module: Any) -> None:
        self._as_imported[module.__name__] = _GENERATOR_STATES[module.__name__](module)

    def serve(self) -> dict[str, Any] | None:
        """In a fork, what is asked of it. In the parent, None once it is no longer needed."""
        requests_at, answers_at, channel = self._descriptors
        refusal = (
            self._refusal_for_generators()
            or self._note_descriptors()
            or _refusal_for_shared_memory()
            or self._forking.refusal_for_threads()
        )
        folder = os.getcwd()
        with open(self._journal.path, "rb") as file:
            marshal.load(file)  # the settings
            collection = file.read()
        # The answers stay open until the process ends, which is how the watcher learns of that.
        with open(requests_at, "rb") as requests, open(answers_at, "wb", 0, closefd=False) as out:
            marshal.dump(refusal, out)
            try:
                request = self._forking.serve(requests, out, channel)
            except EOFError:
                return None
        os.close(answers_at)
        os.chdir(folder)  # the view has been made anew
        self._become(request, collection)
        return dict(request["tests"])

    def _refusal_for_generators(self) -> str | None:
        """A fork must repeat a seeded generator and not an unseeded one, and cannot tell which."""
        for name, state in self._as_imported.items():
            if name in sys.modules and _GENERATOR_STATES[name](sys.modules[name]) != state:
                return f"collecting the tests used the generator of `{name}`"
        return None

    def _note_descriptors(self) -> str | None:
        """Why forks would share a file or a connection, if they would."""
        for number in set(map(int, os.listdir("/proc/self/fd"))).difference(self._descriptors):
            try:
                status = os.fstat(number)
            except OSError:  # that of the listing
                continue
            if os.path.samestat(status, self._output):
                self._outputs.append(number)
            elif stat.S_ISREG(status.st_mode) and not status.st_nlink:
                with open(f"/proc/self/fd/{number}", "rb") as file:
                    offsets = self._nameless.setdefault(status.st_ino, (file.read(), {}))[1]
                offsets[number] = os.lseek(number, 0, os.SEEK_CUR)
            elif not stat.S_ISCHR(status.st_mode):
                return f"collecting the tests left {os.readlink(f'/proc/self/fd/{number}')} open"
        return None

    def _become(self, request: dict[str, Any], collection: bytes) -> None:
        for number in self._outputs:
            os.dup2(request["output"], number, os.get_inheritable(number))
        os.close(request["output"])
        for content, offsets in self._nameless.values():
            with tempfile.TemporaryFile(buffering=0) as own:
                own.write(content)
                for number, offset in offsets.items():
                    os.dup2(own.fileno(), number, os.get_inheritable(number))
                    own.seek(offset)
        self._journal.path = request["journal"]
        with open(self._journal.path, "ab") as file:
            file.write(collection)
        self._forking.reseed()
        if request["hooks"]:
            os.environ["RECRASH_HOOKS"] = request["journal"]
            self._install_hooks(request["hooks"])
        atexit._clear()  # what the parent set up, the parent clears up
        os.read(request["gate"][0], 1)
        os.close(request["gate"][0])


def _refusal_for_shared_memory() -> str | None:
    with open("/proc/self/maps", "rb") as maps:
        is_shared = any(line.split()[1] == b"rw-s" for line in maps)
    return "collecting the tests mapped memory that forks would share" if is_shared else None


def end_fork(session: Any) -> NoReturn:
    """Without ending the session, which is the parent's."""
    try:
        atexit._run_exitfuncs()
        sys.stdout.flush()
    finally:
        os._exit(1 if session.testsfailed else 0)
