"""Reads, compares and validates JSON Schemas and the definitions that hold them."""
