"""Tells people about a run's news. Whatever goes wrong here is a warning, and quotes no URL."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from time import monotonic

from recrash.jobs.nightly.outbox import Outbox
from recrash.model.errors import RecrashError
from recrash.model.notification_urls import filled, private_values, variables_in
from recrash.model.patterns import regex
from recrash.model.redactor import Redactor
from recrash.model.results import RunResult

PATIENCE = 30.0  # seconds, for all of them together
_SCHEME = regex(r"[a-z][a-z0-9]{1,15}://")


def notify(
    result: RunResult | RecrashError, urls: Sequence[str], results: str, patience: float = PATIENCE
) -> tuple[str, ...]:
    """Send the news and whatever is still undelivered, and return warnings.

    A setup that cannot work is reported on a quiet night too.
    """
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
    outbox = Outbox(results)
    if ready and (isinstance(result, RecrashError) or result.has_news):
        from recrash.report.notification import render_failed_start, render_notification

        if isinstance(result, RecrashError):
            message = render_failed_start(str(result), socket.gethostname())
        else:
            message = render_notification(result)
        for url in ready.values():
            outbox.add(url, Redactor(private_values(urls)).hide(message))
    try:
        warnings += _send_all(ready, outbox, patience)
    except (OSError, KeyboardInterrupt) as error:
        warnings.append(f"notifications may not have arrived: {str(error) or 'interrupted'}")
    finally:
        outbox.save()
    return tuple(warnings)


def _send_all(urls: dict[str, str], outbox: Outbox, patience: float) -> Iterator[str]:
    """Send each address's messages in order until one fails, and yield a warning for that one."""
    deadline = monotonic() + patience
    while due := {name: (url, *m) for name, url in urls.items() if (m := outbox.oldest(url))}:
        problems = dict(_send(due, deadline, patience))
        for name, problem in problems.items():
            yield f"{name} may not have arrived: {problem}. The next run sends it again."
        urls = {name: urls[name] for name in due if name not in problems}
        for url in urls.values():
            outbox.remove_oldest(url)


def _send(
    letters: Mapping[str, Sequence[str]], deadline: float, patience: float
) -> Iterator[tuple[str, str]]:
    """Send each letter from its own process, so that none holds up another. Yield the problems."""
    with ExitStack() as stack:
        senders = {name: _start(letter, stack) for name, letter in letters.items()}
        for name, sender in senders.items():
            try:
                status = sender.wait(max(0, deadline - monotonic()))
            except subprocess.TimeoutExpired:
                yield name, f"no answer in {patience:g} s"
                continue
            if status and sender.stdout:
                yield name, sender.stdout.read().strip() or "apprise failed"


def _start(letter: Sequence[str], stack: ExitStack) -> subprocess.Popen[str]:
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
        json.dump(letter, sender.stdin)
    return sender
