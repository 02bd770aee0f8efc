"""Learns what a release wants from the stub, by calling its tools and growing the answers until they give data."""
