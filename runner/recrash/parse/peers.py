"""Tells a rank's own failure from what its peers and its launcher say of it."""

from recrash.model.crash import Crash
from recrash.model.patterns import regex
from recrash.parse.formats import read_text

_LOSS_OF_A_PEER = regex(
    r"Connection (closed|reset) by (remote )?peer|\[[^\]]*gloo/transport/[^\]]*\] (Read|Write|Sock)"
    r"|Socket closed|Broken pipe|Failed to recv, got 0 bytes|failed to connect to all addresses"
    r"|ncclRemoteError|remote process exited|NCCL communicator was aborted"
    r"|Timed out waiting \d+ms for (recv|send)|Watchdog caught collective operation timeout"
    r"|Collective ops is aborted by|[Cc]oordination service|missing heartbeats"
)
_OF_A_LAUNCHER = regex(
    r"ChildFailedError|ProcessRaisedException|ProcessExitedException|CalledProcessError"
)
_MOST_CHARACTERS = 2000


def is_loss_of_a_peer(crash: Crash) -> bool:
    """Tell whether a rank failed only because another was gone, or never answered."""
    return bool(_LOSS_OF_A_PEER.search((crash.message or "")[:_MOST_CHARACTERS]))


def is_launchers_report(crash: Crash) -> bool:
    """Tell whether a crash only says that a child process has failed."""
    return bool(_OF_A_LAUNCHER.search(crash.type or ""))


def printed_by_rank(text: str, rank: int) -> Crash | None:
    """Return the failure in the lines that PyTorch has marked as this rank's."""
    mark = f"[rank{rank}]: "
    lines = [line.removeprefix(mark) for line in text.splitlines() if line.startswith(mark)]
    return next(iter(read_text("\n".join(lines))), None) if lines else None
