"""The values that pass between the folders."""
