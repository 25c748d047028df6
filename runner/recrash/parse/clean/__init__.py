"""Restores a log's lines to what the program printed, before any format is read."""
