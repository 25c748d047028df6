"""`recrash show`: finds a run, a signature or an attempt in the store."""

from recrash.api.open_store import open_store
from recrash.api.settings import settings
from recrash.model.config import Options
from recrash.model.details import Details
from recrash.store import Reader
from recrash.triage.details import details_of


def find_details(subject: str | None, run: int | None, options: Options) -> Details:
    with open_store(settings(options)) as database:
        return details_of(Reader(database), subject, run)
