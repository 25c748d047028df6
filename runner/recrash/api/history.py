"""`recrash history` and `recrash acknowledge`."""

import time

from recrash.api.open_store import open_store
from recrash.api.settings import redactor_for, settings
from recrash.model.commands import store_command
from recrash.model.config import Options
from recrash.model.crash import Signature
from recrash.model.errors import BadInput
from recrash.model.history import History
from recrash.model.stored import Acknowledgement
from recrash.report.words import is_web_link
from recrash.store import Database, Reader, acknowledgements
from recrash.triage.history import HistoryReader


def read_history(subject: str | None, last: int, options: Options) -> History:
    with open_store(settings(options)) as database:
        comparer = HistoryReader(database, last)
        return comparer.of(subject) if subject else comparer.overview()


def acknowledge(prefix: str, note: str | None, link: str | None, options: Options) -> Signature:
    if link and not is_web_link(link):
        cure = "Give one that starts with https:// or http://, or put the text in --note."
        raise BadInput(f"{link!r} is not a web address", cure, "--link")
    config = settings(options)
    with open_store(config) as database:
        signature = _find(database, prefix)
        known = redactor_for(config).hide(Acknowledgement(note, link, time.time()))
        acknowledgements.acknowledge(database, signature.id, known)
    return signature


def withdraw(prefix: str, options: Options) -> Signature:
    with open_store(settings(options)) as database:
        signature = _find(database, prefix)
        acknowledgements.withdraw(database, signature.id)
    return signature


def _find(database: Database, prefix: str) -> Signature:
    if signature := Reader(database).find_signature(prefix):
        return signature
    cure = f"Give at least four characters of an id that `{store_command('history')}` lists."
    raise BadInput(f"no signature is called {prefix!r}", cure, str(database.folder))
