"""Finds or builds the interpreter and the packages that a repro runs on."""

from recrash.envs.preparer import Preparer
from recrash.envs.prune import Pruned, prune
from recrash.envs.releases import Release, releases
from recrash.envs.request import files_of_environment, with_files_under
from recrash.envs.support import Unsuited, skip_reason

__all__ = [
    "Preparer",
    "Pruned",
    "Release",
    "Unsuited",
    "files_of_environment",
    "prune",
    "releases",
    "skip_reason",
    "with_files_under",
]
