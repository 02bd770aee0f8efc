"""The shape of an answer: keys, nesting and types, never values."""
