"""Makes a stored attempt again, on the terminal."""

import os
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from recrash.envs import Preparer
from recrash.factors import surroundings_for
from recrash.model.attempt import Attempt
from recrash.model.config import Options
from recrash.model.errors import CannotRun
from recrash.model.job import Job, Prepared, ServerAccess, Surroundings
from recrash.model.redactor import Redactor
from recrash.model.repro import Repro
from recrash.model.secrets import HIDDEN
from recrash.model.stored import Context
from recrash.spec.flags import with_shares
from recrash.store import Reader
from recrash.store.repros import runnable_again
from recrash.supervise.unwatched import run_unwatched
from recrash.triage.differences import differences
from recrash.workspace.provenance import provenance_of


@dataclass(frozen=True)
class Recorded:
    """A stored attempt, with what it takes to make it again."""

    number: int
    attempt: Attempt
    context: Context
    was_investigated: bool  # if so, it could reach only the servers that were shared


def recorded(reader: Reader, number: int) -> Recorded:
    stored = reader.attempt(number)
    command = reader.run(reader.series(stored.series).run).command
    was_investigated = command in ("explain", "compare", "bisect", "minimize")
    return Recorded(number, stored.attempt, reader.context(stored.series), was_investigated)


def run_again(
    stored: Recorded,
    options: Options,
    debugger: str | None,
    redactor: Redactor,
    say: Callable[[str], None],
) -> int:
    """Warn of what has changed, run the attempt, and return the exit code or negated signal."""
    attempt, then = stored.attempt, stored.context
    ending = f"failed with {attempt.signature.title}" if attempt.signature else attempt.outcome
    seed = "" if attempt.hash_seed is None else f", hash seed {attempt.hash_seed}"
    say(f"attempt {stored.number} of {then.repro.label}{seed}. Then: {ending}")
    with Preparer(say) as preparer:
        repro = runnable_again(then)
        real_files = repro.real_files or options.real_files
        repro = replace(with_shares(repro, options), real_files=real_files)
        redactor.learn(repro)
        try:
            prepared = preparer.prepare(repro)
        except CannotRun as error:
            raise CannotRun(redactor.hide_printed(error.problem), error.cure, error.place) from None
        prepared = replace(
            prepared, server_access=ServerAccess(only_shared=stored.was_investigated)
        )
        surroundings = _surroundings(prepared.repro, attempt, debugger)
        for change in _changes(then, prepared, attempt, redactor):
            say(f"warning: changed since: {change}")
        for caveat in _caveats(then.repro, attempt, surroundings):
            say(f"warning: {caveat}")
        return run_unwatched(Job(prepared, attempt.seed or 0, surroundings), debugger == "gdb")


def _surroundings(repro: Repro, attempt: Attempt, debugger: str | None) -> Surroundings:
    asked = surroundings_for(repro.factors)
    if asked.guard and attempt.crash and attempt.crash.block:
        asked = replace(asked, guard=attempt.crash.block.setting)
    if attempt.warm and attempt.hash_seed is not None:  # a fork has its parent's hash seed
        asked = replace(asked, env={"PYTHONHASHSEED": str(attempt.hash_seed), **asked.env})
    return replace(asked, hooks={"debugger": True, **asked.hooks}) if debugger == "pdb" else asked


def _changes(
    then: Context, prepared: Prepared, attempt: Attempt, redactor: Redactor
) -> tuple[str, ...]:
    repro = prepared.repro
    now = provenance_of(repro, {}, then.provenance.modules)
    now = replace(now, variables=redactor.hide_variables(now.variables))
    kept = replace(then.repro, env={**then.repro.env, **redactor.hide_variables(repro.env)})
    host = socket.gethostname()
    return differences(then, Context(kept, prepared.environment, now), (attempt.host or host, host))


def _caveats(repro: Repro, attempt: Attempt, asked: Surroundings) -> Iterator[str]:
    for name, value in repro.env.items():
        if HIDDEN in value and name not in os.environ:
            yield f"${name} was a secret, and was not kept. Set it, if it is needed"
    if HIDDEN in repr(repro.steps):
        yield f"a secret in the arguments was not kept, and is now {HIDDEN}"
    if attempt.on_leftovers:
        yield "it ran on what an earlier attempt had written, and this starts from your files"
    if attempt.warm:
        yield "it was a fork of a warm interpreter, and this is a fresh one"
    if asked.copies > 1 or asked.busy_neighbours:
        yield "it ran beside other copies or busy processes, and this runs alone"
