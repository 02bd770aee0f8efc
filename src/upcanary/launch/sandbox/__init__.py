"""Runs a release where it can reach nothing, and notes what it tries."""
