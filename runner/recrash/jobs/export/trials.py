"""The attempts that `export` makes. They go to a store of their own, which is thrown away."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from contextvars import copy_context
from dataclasses import dataclass, replace
from pathlib import Path

from recrash.campaign import Campaign, Tally
from recrash.envs.support import runnable
from recrash.jobs.export.choose import Failure
from recrash.jobs.export.portable import attempts_to_see
from recrash.model.attempt import Attempt
from recrash.model.config import Options, Targets
from recrash.model.errors import RecrashError
from recrash.model.explanation import Recipe
from recrash.model.job import Surroundings
from recrash.model.repro import Repro
from recrash.model.text import counted, one_line
from recrash.spec.flags import with_shares
from recrash.store.repros import runnable_again
from recrash.workspace.gather import Usage
from recrash.workspace.temporary import TemporaryFolder

_SECONDS = 600.0  # for each trial, with its build, unless its attempts are longer
_OTHER_FAILURES = 3  # give up if this many first attempts all fail, and in a new way

# Begins a campaign with these options, and yields it with the targets' repros, if any.
Begin = Callable[[Options, Targets | None], AbstractContextManager[tuple[Campaign, list[Repro]]]]
_Choose = Callable[[list[Repro]], Repro]
_Bundle = tuple[str, bytes] | None  # its file's name and content


@dataclass(frozen=True)
class Trial:
    attempts: tuple[Attempt, ...] = ()
    reproduced: bool = False
    obstacle: str | None = None  # why it could not be made, or finished

    @property
    def shortfall(self) -> str:
        """What happened instead of the failure, in words that follow "it"."""
        other = next((each.signature for each in self.attempts if each.signature), None)
        crash = next((each.crash for each in self.attempts if each.crash), None)
        if other and crash:
            return f"failed in another way: {other.title}: {one_line(crash.message or '', 200)}"
        return f"did not fail in {counted(len(self.attempts), 'attempt')}"


class Trials:
    def __init__(
        self, failure: Failure, recipe: Recipe | None, options: Options, begin: Begin
    ) -> None:
        self._failure, self._recipe, self._begin = failure, recipe, begin
        seconds = options.budget or max(_SECONDS, 3 * failure.attempt.seconds)
        self._options = replace(options, budget=seconds, test=None)
        series = failure.series
        seen = series.by_signature[failure.signature.id], series.attempts
        self._most = attempts_to_see(*((recipe.failures or 1, recipe.attempts) if recipe else seen))

    def usage(self) -> Usage:
        """Run the repro in a view until the failure comes again, and return the files it read."""
        context = self._failure.context
        folder = os.path.dirname(context.repro.path or "") or context.repro.cwd or ""
        loaded = {os.path.join(folder, name) for name in context.provenance.modules}
        if not context.repro.cwd:
            return Usage(loaded)

        def repro(_: list[Repro]) -> Repro:
            # What `setup` made is still there, and nothing is to be written now.
            return replace(runnable_again(context), setup=(), share=(), real_files=False)

        trial = self._make(repro, Surroundings(watch_reads=True))
        read = [attempt.files_read for attempt in trial.attempts]
        if trial.reproduced and context.repro.test:  # the stored modules are the whole suite's
            loaded = set(trial.attempts[-1].modules)
        paths = loaded.union(*filter(None, read))
        return Usage(paths, is_whole=trial.reproduced and None not in read)

    def bundle(self, archive: bytes, name: str) -> Trial:
        """Run a bundle as someone else would: in an empty folder and a new environment."""

        def repro(bundled: list[Repro]) -> Repro:
            first = min(bundled, key=lambda each: len(each.name))
            return replace(first, env={"PYTHONPATH": "", **first.env})

        return self._make(repro, Surroundings(), (name, archive))

    def _make(self, choose: _Choose, asks: Surroundings, bundle: _Bundle = None) -> Trial:
        """Make a trial in its own context, so that no printed command names its store."""
        return copy_context().run(self._make_in_own_store, choose, asks, bundle)

    def _make_in_own_store(self, choose: _Choose, asks: Surroundings, bundle: _Bundle) -> Trial:
        made: list[Attempt] = []
        wanted = self._failure.signature.id

        def rule(tally: Tally) -> int:
            strays = tally.by_signature.keys() - self._failure.series.by_signature.keys()
            is_hopeless = strays and tally.failures == tally.attempts >= _OTHER_FAILURES
            return 0 if wanted in tally.by_signature or is_hopeless else self._most

        with closing(TemporaryFolder()) as folder:
            options = replace(self._options, results=str(folder.path / "store"))
            targets = None
            if bundle:
                (path := folder.path / bundle[0]).write_bytes(bundle[1])
                targets = Targets((str(path),))
            try:
                with self._begin(options, targets) as (campaign, loaded):
                    repro = self._with_servers(self._with_recipe(runnable(choose(loaded))))
                    campaign.redactor.learn(repro)
                    arm = campaign.arm(repro)
                    arm.asks = asks
                    finished = campaign.sample(
                        {arm: rule}, cancel_surplus=True, on_attempt=lambda _, a: made.append(a)
                    )
            except RecrashError as error:
                return Trial(obstacle=one_line(error.problem, 300))
        obstacle = arm.tally.last_error if arm.broken else None if finished else "the budget ended"
        counted_ones = tuple(attempt for attempt in made if not attempt.reason)
        return Trial(counted_ones, wanted in arm.tally.by_signature, obstacle)

    def _with_servers(self, repro: Repro) -> Repro:
        """Return the repro with the servers shared by the failure's own command and by this one."""
        then = self._failure.context.repro
        sockets = (path for path in then.share if Path(path).is_socket())
        repro = replace(repro, share=(*repro.share, *sockets), servers=then.servers)
        return with_shares(repro, self._options)

    def _with_recipe(self, repro: Repro) -> Repro:
        return self._recipe.applied_to(repro) if self._recipe else repro
