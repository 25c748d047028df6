"""A repro's files, the views that attempts get of them, temporary folders, and output files."""
