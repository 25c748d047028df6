"""How small: the least of a script, and of its settings, that still shows the same bug."""
