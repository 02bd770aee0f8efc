"""Serves clients that speak only HTTP."""
