"""Evidence from a process that is no repro: a job that is watched, or one that is running."""
