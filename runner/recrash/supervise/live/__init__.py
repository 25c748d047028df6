"""Observes programs that recrash does not own: the user's job, or a running process.

job      one execution under `watch`
streams  passes its output on
signals  passes signals on to it
process  the stacks of a process that runs already
"""
