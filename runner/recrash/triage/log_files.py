"""Reads the files that `classify` is given, each as a log or as a JUnit report."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from recrash.model.errors import BadInput
from recrash.model.logs import Classification
from recrash.parse.files import opened, text_of
from recrash.parse.issue.failure import Reading, read_report
from recrash.signature import Signer

if TYPE_CHECKING:
    from recrash.triage.ci_reports import CiReports

_BEFORE_MARKUP = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"  # byte-order marks and white space


class LogFiles:
    def __init__(self, signer: Signer) -> None:
        self.signer = signer
        self._reports: CiReports | None = None

    def read(self, path: str) -> Reading:
        with opened(path) as (file, start):
            if not _is_junit(path, start):
                return read_report(text_of(file, path))
            from recrash.parse.junit import read_junit
            from recrash.triage.ci_reports import CiReports

            report = read_junit(file)
        self._reports = self._reports or CiReports(self.signer)
        return Reading(self._reports.add(path, report), None, False)

    def with_tests(self, result: Classification) -> Classification:
        """Return the result with what the JUnit reports among its files say of each test."""
        return self._reports.added_to(result) if self._reports else result


def files_in(paths: Iterable[str]) -> list[str]:
    """Return the paths, with each folder replaced by its JUnit reports, and no file twice."""
    files: dict[str, str] = {}
    for path in paths:
        found = list(_reports_in(path)) if path != "-" and os.path.isdir(path) else [path]
        if not found:
            cure = "Name the logs in it, such as logs/*.txt."
            raise BadInput("is a folder with no JUnit report (*.xml)", cure, path)
        for file in found:
            files.setdefault(os.path.normpath(file), file)
    return list(files.values())


def _reports_in(folder: str) -> Iterator[str]:
    named = (each for each in Path(folder).rglob("*.[xX][mM][lL]*") if each.is_file())
    for path in sorted(map(str, named), key=_with_numbers_in_order):
        if path.lower().endswith((".xml", ".xml.gz")):
            with opened(path) as (_, start):
                if _is_junit(path, start):
                    yield path


def _with_numbers_in_order(path: str) -> str:
    """Return a key that sorts run-9 before run-10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path)


def _is_junit(path: str, start: bytes) -> bool:
    if not start.lstrip(_BEFORE_MARKUP).startswith(b"<") and ".xml" not in path.lower():
        return False  # so that a plain log loads no XML parser
    from recrash.parse.junit import is_junit

    return is_junit(path, start)
