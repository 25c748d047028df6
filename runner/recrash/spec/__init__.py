"""Reads repros and configs from YAML and from the command's targets, and writes repros back."""
