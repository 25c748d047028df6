"""Unattended runs: their schedule, their notifications, and the removal of old evidence."""
