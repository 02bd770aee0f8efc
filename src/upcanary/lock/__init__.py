"""Holds config entries and package bytes to what the lock approves."""
