"""`recrash classify --stored`: signs the stored failures again by the present rules."""

from recrash.model.config import Config
from recrash.model.reclassification import Reclassification
from recrash.signature import RULES_VERSION, Signer
from recrash.store import Database
from recrash.store.reclassify import Reclassifier


def reclassify(config: Config, apply: bool = False) -> Reclassification:
    with Database(config.results) as database:
        reclassifier = Reclassifier(database, Signer(config.signatures).sign, RULES_VERSION)
        return reclassifier.apply() if apply else reclassifier.preview()
