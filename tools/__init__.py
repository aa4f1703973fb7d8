"""The `recqual` command, with a thin function for each subcommand."""
