"""Plumbing with no knowledge of MCP: JSON, files, text and the console."""
