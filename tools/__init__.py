"""The `recqual` command, one thin file a subcommand."""
