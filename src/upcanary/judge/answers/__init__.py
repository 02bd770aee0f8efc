"""The rules on what a server answers."""
