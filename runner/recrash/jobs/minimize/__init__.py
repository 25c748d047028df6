"""Shrinks a script, a project or an input to the least that still shows the same bug."""
