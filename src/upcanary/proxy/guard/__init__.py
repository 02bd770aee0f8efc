"""Withholds whatever differs from the lock."""
