"""Can I run it: a stored failure, made fit to leave this machine."""

from recrash.export.choose import Failure, choose_failure, choose_test_failure
from recrash.export.gather import Usage
from recrash.export.portable import ROOT, Portable, attempts_to_see, make_portable

__all__ = [
    "ROOT",
    "Failure",
    "Portable",
    "Usage",
    "attempts_to_see",
    "choose_failure",
    "choose_test_failure",
    "make_portable",
]
