"""Reads a whole bug report: its failure, its code and its versions."""
