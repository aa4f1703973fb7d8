"""Setting one mode or one run against another, from the record alone."""
