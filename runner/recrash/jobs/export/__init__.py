"""Can I run it: a stored failure, made fit to leave this machine."""
