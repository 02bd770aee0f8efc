"""The rules on what a server says about itself."""
