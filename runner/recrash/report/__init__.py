"""Renders results as text, Markdown, JSON, JUnit XML and HTML."""
