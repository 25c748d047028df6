"""
>>> 1 + 1
3
"""

import doctest
import sys

sys.exit(doctest.testmod().failed)
