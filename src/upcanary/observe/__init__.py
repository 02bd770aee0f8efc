"""Sends calls to one server and notes what comes of them. Nothing here judges."""
