"""Freezes recorded calls into a suite that can be committed."""
