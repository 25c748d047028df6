"""Measures the failure rates of repros, and finds out whether one fails less than another."""
