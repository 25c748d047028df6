"""The crash reports that macOS writes, a moment after a process dies. See ReportCrash(8)."""

import contextlib
import glob
import json
import os
import time
from collections.abc import Iterator

from recrash import parse
from recrash.model.crash import Crash

WAIT_SECONDS = 8.0
MAX_BYTES = 16 * 1024 * 1024
# The second is for what runs outside a user's login, such as a launch daemon's job.
FOLDERS = ("~/Library/Logs/DiagnosticReports", "/Library/Logs/DiagnosticReports")


def await_report(pid: int, since: float, seconds: float) -> Crash | None:
    deadline = time.monotonic() + seconds
    while True:
        for text in _reports_since(since):
            if _is_death_of(text, pid) and (crashes := parse.read_text(text)):
                return crashes[0]
        if time.monotonic() > deadline:
            return None
        time.sleep(0.1)


def _reports_since(since: float) -> Iterator[str]:
    """Yield the text of each report that was written since a time.

    A folder may appear only with its first report, and a report may be moved at any time.
    """
    for folder in map(os.path.expanduser, FOLDERS):
        for path in glob.glob(f"{glob.escape(folder)}/*.ips"):
            with contextlib.suppress(OSError):
                if os.stat(path).st_mtime >= since - 1:
                    with open(path, encoding="utf-8", errors="replace") as file:
                        yield file.read(MAX_BYTES)


def _is_death_of(text: str, pid: int) -> bool:
    """Tell whether a report is of this process's real, fatal crash.

    A report is one line of JSON about it, and then the JSON of the report itself.
    """
    try:
        report = json.loads(text.partition("\n")[2])
        return report["pid"] == pid and not (report.get("isSimulated") or report.get("isNonFatal"))
    except (ValueError, KeyError, TypeError):
        return False  # still being written, or another kind of report
