"""The input that a failure needs.

parts      the files of a folder or the rows of a file, and what attempts see of some of them
narrowing  the fewest parts that still fail
search     names the file and the row, for `explain`
shrinking  keeps only those, for `minimize --data`
"""

from recrash.investigate.inputs.search import InputSearch
from recrash.investigate.inputs.shrinking import DataShrinker

__all__ = ["DataShrinker", "InputSearch"]
