"""Runs a git revision of a server whose code is in the repository."""
