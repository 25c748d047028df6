"""Turns a stored failure into a bug report and a bundle that another machine can run."""
