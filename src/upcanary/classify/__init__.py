"""Judges words: whether a call writes, whether an answer is an error, whether a text is poisoned."""
