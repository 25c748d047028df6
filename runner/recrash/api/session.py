"""Wires the layers together for one command that makes attempts."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Self

from recrash.api.open_store import open_store
from recrash.api.settings import redactor_for, settings
from recrash.campaign import Campaign, Progress
from recrash.campaign.servers import ServerRules
from recrash.campaign.standard_input import StandardInput
from recrash.envs import Preparer
from recrash.envs.support import runnable
from recrash.executors import Executor
from recrash.model.commands import present, words_of
from recrash.model.config import KEPT, Options, Targets
from recrash.model.crash import Signed
from recrash.model.errors import BadInput, RecrashError
from recrash.model.redactor import with_secrets
from recrash.model.repro import Repro
from recrash.model.stored import Request, RunStatus, Stopping
from recrash.report.asked import Asked
from recrash.signature import RULES_VERSION, Signer
from recrash.spec.flags import with_flags
from recrash.spec.targets import load_repros
from recrash.store import Database, Reader, Recorder
from recrash.store.repros import stored_name, stored_repro
from recrash.workspace.credentials import learn_secrets
from recrash.workspace.files import named_files
from recrash.workspace.output import Outputs


class Session:
    """One command's executor, store and campaign.

    Enter it, load the repros, then begin. Nothing is written until `begin`.
    """

    campaign: Campaign
    database: Database

    def __init__(
        self, options: Options, progress: Progress | None = None, *, reads_input: bool = True
    ) -> None:
        self.options = options
        self.config = settings(options)
        self.redactor = redactor_for(self.config)
        self.signer = Signer(self.config.signatures)
        self.interrupted = False  # set it after catching Ctrl-C, so that the run is marked
        self._progress = progress or Progress()
        self._preparer = Preparer(self._progress.say, self.config.refresh)
        self.input = StandardInput()
        self._reads_input = reads_input
        self._stack = ExitStack()
        self._recorder: Recorder | None = None
        self._can_resume = True
        self._loaded: list[Repro] = []
        self.investigates = False  # if so, attempts reach only their own and shared servers

    def __enter__(self) -> Self:
        self._executor = self._stack.enter_context(closing(self._start_executor()))
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        with self._stack:
            self._executor.close()  # before the stages that its attempts copy are removed
            is_refusal = error and issubclass(error, RecrashError) and not self._can_resume
            self.interrupted = self.interrupted or bool(error and not is_refusal)
            self.end()

    def load(self, targets: Targets) -> list[Repro]:
        found = self._stored_target(targets) or load_repros(targets, self.config)
        repros = [with_flags(with_secrets(repro), self.options) for repro in found]
        self._loaded += repros
        self._require_private_files(repros)
        if self._reads_input:
            self.input.read()
            self._reads_input = False
        for repro in repros:
            learn_secrets(self.redactor, repro)
        return list(map(self._with_expected_signature, self.redactor.with_safe_names(repros)))

    def outputs(self, repro: Repro, *inputs: str | None) -> Outputs:
        own = (repro.path, repro.expect.log, self.config.path, *named_files(repro))
        return Outputs(self.config.results, self.options.force, (*own, *inputs))

    def load_one(self, targets: Targets) -> Repro:
        """Load the one repro of an investigation. One that must be skipped is an error."""
        repro, *others = self.load(targets)
        if others:
            labels = "; ".join(other.label for other in (repro, *others[:9]))
            problem = f"holds {len(others) + 1} repros or variants, and this command takes one"
            raise BadInput(problem, f"Choose with --name: {labels}", " ".join(targets.paths))
        if self.options.test and not (repro.steps[-1].runs_tests or repro.may_wrap_tests):
            raise BadInput("--test needs a command that runs tests", "Leave it out.", repro.label)
        return runnable(replace(repro, test=self.options.test or repro.test))

    def asked(self, targets: Targets, flags: Iterable[tuple[str, object]]) -> Asked:
        """Return this command's target and own flags, with secrets hidden, for its next step."""
        hide = self.redactor.hide_in_command
        shown = replace(targets, command=hide(targets.command))
        named = (*flags, ("test", self.options.test))
        given = tuple((name, self.redactor.hide(str(value))) for name, value in named if value)
        return Asked(
            self.redactor.hide(tuple(words_of(shown))), given, present(), self.config.budget
        )

    def read_log(self, path: str) -> Signed:
        """Read and sign the failure that ended a pasted log."""
        from recrash.parse import file_text
        from recrash.parse.issue.failure import read_report

        crashes = read_report(file_text(path)).crashes
        if not crashes:
            raise BadInput("no failure was found in this log", "Paste the whole error.", path)
        return self.signer.sign(crashes[0])

    def begin(
        self,
        command: str,
        request: Request,
        plans: Sequence[tuple[Repro, Stopping, int | None]] = (),
    ) -> Campaign:
        self.investigates |= command != "run"
        if self.investigates and not self.options.scheduler:
            from recrash.workspace.view.interception import require_guard_of_servers

            for repro in self._loaded:
                require_guard_of_servers(repro)
        recorder = self._open_store()
        self._can_resume = command == "run"
        hide = self.redactor.hide_in_repro
        hidden = [(hide(repro), stopping, count) for repro, stopping, count in plans]
        words = self.redactor.hide_in_command(request.targets.command)
        targets = replace(
            request.targets, command=words, names=self.redactor.hide(request.targets.names)
        )
        recorder.begin(command, replace(request, targets=targets, input=self.input.source), hidden)
        return self._start_campaign(recorder, command)

    def resume(self, run: int) -> Campaign:
        recorder = self._open_store()
        recorder.resume(run)
        return self._start_campaign(recorder, "run")

    def end(self) -> None:
        recorder, self._recorder = self._recorder, None
        if recorder:
            recorder.end(RunStatus.INTERRUPTED if self.interrupted else RunStatus.FINISHED)

    def _stored_target(self, targets: Targets) -> list[Repro]:
        """Return the stored repro that the target names by attempt or signature, if any."""
        if not ((name := stored_name(targets)) and Database.exists(self.config.results)):
            return []
        with open_store(self.config) as database:
            return [repro] if (repro := stored_repro(Reader(database), name)) else []

    def _start_executor(self) -> Executor:
        if self.options.scheduler:
            from recrash.executors.cluster import ClusterExecutor, ClusterPreparer

            cluster = ClusterExecutor(
                self.options.scheduler,
                jobs=self.options.jobs,
                refresh=self.config.refresh,
                store=self.config.results,
                say=self._progress.say,
            )
            self._preparer = ClusterPreparer(cluster)
            return cluster
        from recrash.executors import check_platform

        check_platform()
        from recrash.executors.limits import usable_cpus
        from recrash.executors.local import LocalExecutor

        return LocalExecutor(self.config.jobs or usable_cpus())

    def _open_store(self) -> Recorder:
        self.database = self._stack.enter_context(open_store(self.config, write=True))
        return Recorder(self.database, RULES_VERSION)

    def _start_campaign(self, recorder: Recorder, command: str) -> Campaign:
        kept = None if self.investigates else f"{self.database.folder.absolute()}/{KEPT}/"
        servers = ServerRules(
            only_shared=self.investigates,
            one_at_a_time=not (self.options.jobs or self.options.scheduler),
            cuts_code=command == "minimize",
            keep_in=kept and f"{kept}run-{recorder.run}",
        )
        self._recorder = recorder
        self._executor.log_to(recorder.log_path)
        self.campaign = Campaign(
            executor=self._executor,
            preparer=self._stack.enter_context(self._preparer),
            recorder=recorder,
            reader=Reader(self.database),
            signer=self.signer,
            progress=self._progress,
            budget=self.config.budget,
            warm=self.options.warm,
            redactor=self.redactor,
            stdin=self.input.content,
            may_overlap=lambda repro: bool(self.options.jobs) or not repro.real_files,
            servers=servers,
        )
        return self.campaign

    def _require_private_files(self, repros: Sequence[Repro]) -> None:
        """Raise CannotRun if no view can protect the files. Cluster workers check their own."""
        from recrash.workspace.view import slot

        needs_a_view = not self.options.scheduler and not all(each.real_files for each in repros)
        if needs_a_view and not slot.can_protect_files():
            raise slot.unprotected_files()

    def _with_expected_signature(self, repro: Repro) -> Repro:
        expect = repro.expect
        if not expect.log:
            return repro
        pasted = self.read_log(expect.log)
        signatures = (*expect.signatures, pasted.signature.id)
        return replace(repro, expect=replace(expect, signatures=signatures, pasted=pasted.crash))
