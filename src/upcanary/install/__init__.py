"""Reads commands, asks registries, and installs releases."""
