"""`recrash classify`: names the failures in logs and core files."""

import os
from collections.abc import Sequence

from recrash.jobs.classify import classification_of, read_logs
from recrash.model.config import Config
from recrash.model.logs import Classification
from recrash.signature import Signer
from recrash.triage.log_files import LogFiles


def classify_logs(
    paths: Sequence[str], config: Config, executable: str | None = None, text: str | None = None
) -> Classification:
    signer = Signer(config.signatures)
    files = LogFiles(signer)
    logs = read_logs(paths, text, executable, files)
    if os.path.isdir(config.results):  # without a store, its modules need not be imported
        from recrash.api.open_store import open_store
        from recrash.store import Database

        if Database.exists(config.results):
            with open_store(config) as database:
                return files.with_tests(classification_of(logs, signer, database))
    return files.with_tests(classification_of(logs, signer))
