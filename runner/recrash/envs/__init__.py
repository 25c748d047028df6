"""Interpreters and packages."""

from recrash.envs.prune import Pruned, prune
from recrash.envs.releases import Release, releases
from recrash.envs.support import Unsuited, skip_reason
from recrash.envs.workshop import Workshop
from recrash.envs.world import files_of_environment, with_files_under

__all__ = [
    "Pruned",
    "Release",
    "Unsuited",
    "Workshop",
    "files_of_environment",
    "prune",
    "releases",
    "skip_reason",
    "with_files_under",
]
