"""Starts a release, and decides what it can touch."""
