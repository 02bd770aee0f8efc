"""Picks the calls, the reference and the baseline, and runs them in order."""
