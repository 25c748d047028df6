"""Brings what earlier releases stored up to date. No other code knows an earlier format.

`store/schema.py` changes the tables, and the modules here rewrite what is in them.
"""

from recrash.store.migrations import launchers, outlines, place_roles

# Format -> the rewrites that lead to it. They run just after that format's tables have been made.
REWRITES = {3: (outlines.migrate, place_roles.migrate), 4: (launchers.migrate,)}
