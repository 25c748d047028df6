"""Makes one attempt: starts its processes, watches and limits them, and reaps them.

A supervisor is two processes. The watcher makes attempts. The guardian waits for the watcher or
its caller to go, and then clears up.
"""

from recrash.supervise.process.launch import Launch, launch_commands

__all__ = ["Launch", "launch_commands"]
