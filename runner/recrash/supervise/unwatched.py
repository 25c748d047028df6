"""Runs a job's steps unobserved on the caller's terminal, for `replay`."""

import contextlib
import os
import select
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace

from recrash.model.errors import CannotRun
from recrash.model.job import Job
from recrash.supervise.observe.edits import Editor, draw_delays
from recrash.supervise.process import guard, spawn
from recrash.supervise.process.launch import Launch, launch_commands
from recrash.workspace.temporary import TemporaryFolder
from recrash.workspace.view.slot import SlotView

_TICK = 0.005


def run_unwatched(job: Job, gdb: bool = False) -> int:
    """Run a job's steps until one fails, and return its exit code or negated signal, or 0.

    With `gdb`, each step runs under gdb, and the code is gdb's.
    """
    if gdb and not shutil.which("gdb"):
        raise CannotRun("gdb is not on PATH", "Install it, or leave out --gdb.")
    if job.surroundings.guard:
        guard.library()
    with contextlib.ExitStack() as stack:
        folder = str(stack.enter_context(contextlib.closing(TemporaryFolder())).path)
        stack.callback(os.chdir, os.getcwd())
        slot = stack.enter_context(contextlib.closing(SlotView(folder)))
        inside = slot.prepare(job)
        with slot.view.entered():
            launches = launch_commands(inside, folder, slot.restriction)
            shown = [_under_gdb(launch, folder) for launch in launches] if gdb else launches
            with spawn.inherited_by_children(spawn.inheritance_for(job)):
                for _ in range(job.surroundings.rehearsals):
                    _run_steps(job, list(launches), rehearsal=True)
                code = _run_steps(job, list(shown), rehearsal=False)
        slot.deliver_shared(job)
    return code


def _run_steps(job: Job, launches: list[Launch], rehearsal: bool) -> int:
    repro = job.prepared.repro
    for step, delays, launch in zip(repro.steps, draw_delays(job), launches, strict=True):
        editor = Editor(step.edits, delays, None if repro.cwd else launch.cwd)
        awaits_output = any(edit.on_output for edit in step.edits)
        if awaits_output:
            launch = replace(launch, env={**launch.env, "PYTHONUNBUFFERED": "1"})
        with _started(launch, piped=awaits_output or rehearsal, quiet=rehearsal) as process:
            code = _wait_and_edit(process, editor, echo=not rehearsal)
        if code:
            return code
    return 0


@contextlib.contextmanager
def _started(launch: Launch, piped: bool, quiet: bool) -> Iterator["subprocess.Popen[bytes]"]:
    def start() -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            launch.command,
            preexec_fn=launch.before_exec,
            env=launch.env,
            cwd=launch.cwd,
            stdin=subprocess.DEVNULL if quiet else None,
            stdout=subprocess.PIPE if piped else None,
            stderr=subprocess.STDOUT if piped else None,
        )

    try:
        process = launch.call(start)
    except OSError as error:
        raise CannotRun(f"{error.filename} could not be used: {error.strerror}") from None
    # The terminal sends Ctrl-C to the child too, and a debugger carries on after it.
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        with process:
            try:
                yield process
            finally:
                process.kill()
    finally:
        signal.signal(signal.SIGINT, before)


def _wait_and_edit(process: "subprocess.Popen[bytes]", editor: Editor, echo: bool) -> int:
    pipes = [process.stdout.fileno()] if process.stdout else []
    while pipes or (editor.not_made and process.poll() is None):
        ended = process.poll() is not None
        if select.select(pipes, [], [], _TICK)[0]:
            data = os.read(pipes[0], 65536)
            pipes = pipes if data else []
            editor.saw(data)
            sys.stdout.buffer.write(data if echo else b"")
            sys.stdout.flush()
        elif ended:
            break  # something that it started holds the pipe open
        editor.make_due()
    return process.wait()


def _under_gdb(launch: Launch, folder: str) -> Launch:
    """Return a launch that runs this one under gdb.

    gdb has a Python of its own, so a wrapper sets the repro's variables only once gdb has started.
    """
    lines = [
        f"unset {name}" for name in os.environ.keys() - launch.env.keys() if name.isidentifier()
    ]
    lines += [f"export {k}={shlex.quote(v)}" for k, v in launch.env.items() if k.isidentifier()]
    descriptor, wrapper = tempfile.mkstemp(dir=folder)
    with open(descriptor, "wb") as file:
        file.write(os.fsencode("\n".join([*lines, 'exec "$@"', ""])))
    settings = (f"set exec-wrapper /bin/sh {shlex.quote(wrapper)}", "set disable-randomization off")
    options = [word for command in (*settings, "run") for word in ("-ex", command)]
    # Through `env`, because gdb cannot start a script such as pytest.
    argv = ("gdb", "-q", *options, "--args", "/usr/bin/env", *launch.argv)
    return Launch(argv, os.environ, launch.cwd, launch.restriction)
