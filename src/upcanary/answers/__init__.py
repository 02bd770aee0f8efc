"""Sums up one response, and makes a large one small enough to store."""
