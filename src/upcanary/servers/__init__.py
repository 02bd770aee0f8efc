"""Which servers a command is about, and which store has the files of each."""
