"""Chooses what the processes of one job slot are restricted by, and with which policies."""

from collections.abc import Callable

from recrash.model.errors import CannotRun
from recrash.model.job import Prepared
from recrash.model.repro import Repro
from recrash.model.servers import ANY_SERVER
from recrash.workspace.intercept.interceptor import Interceptor, can_intercept
from recrash.workspace.intercept.programs import ProgramWatch
from recrash.workspace.intercept.servers import ServerPolicy
from recrash.workspace.view.base import View
from recrash.workspace.view.copy import CopyView
from recrash.workspace.view.lock_copies import LockCopies
from recrash.workspace.view.restriction import Restriction
from recrash.workspace.view.shared import is_database


def require_guard_of_servers(repro: Repro) -> None:
    """Raise CannotRun if this machine cannot keep attempts from servers that are not shared."""
    if ANY_SERVER not in repro.servers and not can_intercept():
        raise CannotRun(
            "this command alters your program, and this machine cannot keep it from your servers",
            f"Give --share {ANY_SERVER} if that can do no harm."
            " `recrash doctor` says what is missing.",
        )


class Interception:
    """One job slot's interceptor and its policies. `view` gives the slot's present view."""

    def __init__(self, view: Callable[[], View], programs: ProgramWatch) -> None:
        self._view, self._programs = view, programs
        self.interceptor = Interceptor()
        self.servers = ServerPolicy(
            lambda path: view().is_private(path),
            lambda path: view().make_reachable(path),
            programs.is_installing,
        )
        self.locks = LockCopies(lambda path: view().real_path(path))
        self._left_alone: set[str] = set()  # the repros that need the one listener themselves

    def restriction_for(self, prepared: Prepared) -> Restriction | None:
        view, repro = self._view(), prepared.repro
        if is_guarded := prepared.is_kept_from_servers:
            require_guard_of_servers(repro)
        # On the real files sudo has to work, and it would not under a filter that a user set.
        is_possible = can_intercept(may_drop_privileges=is_guarded or not repro.real_files)
        if not is_possible or repro.label in self._left_alone:
            return Restriction(view.sandbox) if view.sandbox else None
        self.servers.fit_to(prepared)
        for_files = () if view.policy is None else (view.policy, self.locks)
        self.interceptor.use((self.servers, *for_files, *[self._programs] * self._programs.is_on))
        self.interceptor.start()
        return Restriction(view.sandbox, self.interceptor, self.interceptor.program)

    def leave_alone(self, prepared: Prepared) -> None:
        """Stop intercepting a repro that intercepts calls itself, or raise CannotRun if unsafe."""
        repro = prepared.repro
        problem = "it intercepts system calls, which only one program at a time can do"
        if prepared.is_kept_from_servers:
            raise CannotRun(problem, f"Give --share {ANY_SERVER}, so that recrash need not.")
        needs_it = isinstance(self._view(), CopyView) or any(map(is_database, repro.share))
        if needs_it and not repro.real_files:
            raise CannotRun(problem, "Give --real-files, so that recrash need not.")
        self._left_alone.add(repro.label)
