"""The command line: it parses arguments and prints the answers.

Each command is the `command` of the module that has its name. Those modules import the rest of
recrash inside their functions, so that `--help` stays quick.
"""

from recrash.cli.root import main

__all__ = ["main"]
