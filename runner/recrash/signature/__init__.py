"""Gives crashes their signatures, and tells whether a crash is a given bug."""

from recrash.model.crash import Signed
from recrash.model.version import RULES_VERSION
from recrash.signature.same_bug import is_same_bug
from recrash.signature.signer import Signer

__all__ = ["RULES_VERSION", "Signed", "Signer", "is_same_bug"]
