"""Tells people about a run's news. Whatever goes wrong here is a warning, and quotes no URL."""

import json
import os
import re
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from time import monotonic

from recrash.model.errors import RecrashError
from recrash.model.notification_urls import filled, private_values, variables_in
from recrash.model.redactor import Redactor
from recrash.model.results import RunResult

PATIENCE = 30.0  # seconds, for all of them together
_SCHEME = re.compile(r"[a-z][a-z0-9]{1,15}://")


def notify(
    result: RunResult | RecrashError, urls: Sequence[str], patience: float = PATIENCE
) -> tuple[str, ...]:
    """Returns warnings. A setup that cannot work is reported on a quiet night too."""
    if urls and not find_spec("apprise"):
        return ("`notify` needs apprise: pip install apprise",)
    warnings, ready = [], {}
    for number, url in enumerate(urls, start=1):
        scheme = _SCHEME.match(filled(url))
        name = f"notification {number}" + (f" ({scheme[0]})" if scheme else "")
        if missing := [each for each in variables_in([url]) if not os.environ.get(each)]:
            warnings.append(f"{name} cannot be sent: set {' and '.join(missing)}")
        else:
            ready[name] = filled(url)
    if ready and (isinstance(result, RecrashError) or result.has_news):
        from recrash.report.notification import render_failed_start, render_notification

        if isinstance(result, RecrashError):
            message = render_failed_start(str(result), socket.gethostname())
        else:
            message = render_notification(result)
        message = Redactor(private_values(urls)).hide(message)
        try:
            for name, problem in _send(ready, message, patience):
                warnings.append(f"{name} may not have arrived: {problem}")
        except (OSError, KeyboardInterrupt) as error:
            warnings.append(f"notifications may not have arrived: {str(error) or 'interrupted'}")
    return tuple(warnings)


def _send(
    urls: dict[str, str], message: Sequence[str], patience: float
) -> Iterator[tuple[str, str]]:
    """Each has its own process, so that one that hangs holds up no other."""
    deadline = monotonic() + patience
    with ExitStack() as stack:
        senders = {name: _start(url, message, stack) for name, url in urls.items()}
        for name, sender in senders.items():
            try:
                status = sender.wait(max(0, deadline - monotonic()))
            except subprocess.TimeoutExpired:
                yield name, f"no answer in {patience:g} s"
                continue
            if status and sender.stdout:
                yield name, sender.stdout.read().strip() or "apprise failed"


def _start(url: str, message: Sequence[str], stack: ExitStack) -> subprocess.Popen[str]:
    sender = subprocess.Popen(
        [sys.executable, "-P", Path(__file__).with_name("deliver.py")],
        stdin=subprocess.PIPE,  # arguments would show the URL to every user of the machine
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )
    stack.enter_context(sender)
    stack.callback(sender.kill)
    assert sender.stdin
    with sender.stdin:
        json.dump([url, *message], sender.stdin)
    return sender
