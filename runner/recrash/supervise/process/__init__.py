"""Starts an attempt's processes with the helper in them, and ends them."""
