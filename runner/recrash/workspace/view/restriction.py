"""What an attempt's processes are started under: a sandbox, an interceptor's filter, or both."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from recrash.workspace.intercept.interceptor import Interceptor, in_own_thread
from recrash.workspace.view.sandbox import Sandbox

T = TypeVar("T")


@dataclass(frozen=True)
class Restriction:
    sandbox: Sandbox | None = None
    interceptor: Interceptor | None = None
    program: bytes = b""  # the interceptor's filter

    def command(self, argv: Sequence[str], env: Mapping[str, str]) -> tuple[str, ...]:
        """Return the command line that starts a program under this restriction."""
        return self.sandbox.command(argv, env) if self.sandbox else tuple(argv)

    def call(self, start: Callable[[], T]) -> T:
        """Call `start` under this restriction.

        It runs in a thread of its own, which leaves the caller unrestricted and needs no fork.
        """

        def restricted() -> T:
            if self.sandbox:
                self.sandbox.apply()
            if self.interceptor:
                self.interceptor.filter_this_thread(self.program)
            return start()

        return in_own_thread(restricted)

    def seconds_held(self) -> float:
        """Return the total time for which the interceptor has kept processes waiting."""
        return self.interceptor.seconds_held() if self.interceptor else 0.0
