"""The one check: the old release and the new one, on the same calls. `run.py` has its order."""
