"""Decides from the evidence whether an attempt failed, and how."""
