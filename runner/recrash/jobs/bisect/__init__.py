"""Finds the commit or release at which a failure came or went."""
