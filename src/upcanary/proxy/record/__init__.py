"""Turns traffic into traces."""
