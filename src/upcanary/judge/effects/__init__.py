"""Compares what two releases do in the sandbox: their requests, files and programs."""
