"""Sends one notification. `notify` runs this file as a process, which it can end if it hangs.

It reads [url, title, body, kind] as JSON. On failure it prints why, in words of its own: those of
apprise and of the server may quote the URL.
"""

import json
import logging
import logging.handlers
import re
import sys


def deliver(url: str, title: str, body: str, kind: str) -> str | None:
    """Send the message, and return why that failed, if it did."""
    import apprise

    log = logging.handlers.BufferingHandler(capacity=1000)
    logging.getLogger("apprise").addHandler(log)
    sender = apprise.Apprise()
    if not sender.add(url):
        return "apprise does not understand its URL"
    service = sender[0]
    title = title[: service.title_maxlen or None]
    # A service that has no titles gets it as the body's first line.
    body = _fitted(body, service.body_maxlen - (0 if service.title_maxlen else len(title) + 8))
    if sender.notify(
        body, title, getattr(apprise.NotifyType, kind.upper()), apprise.NotifyFormat.TEXT
    ):
        return None
    said = " ".join(record.getMessage() for record in log.buffer)
    if status := re.search(r"\berror=(\d{3})\b", said):
        return f"the server answered with status {status[1]}"
    return "the connection failed" if "connection error" in said.lower() else "sending it failed"


def _fitted(body: str, room: int) -> str:
    """Cut the body to fit. Its last line stays, since it says where to read the rest."""
    if len(body) <= room:
        return body
    start, _, last = body.rpartition("\n")
    return f"{start[: max(room - len(last) - 2, 0)]}…\n{last}"[-room:]


if __name__ == "__main__":
    problem = deliver(*json.load(sys.stdin))
    print(problem or "")
    sys.exit(bool(problem))
