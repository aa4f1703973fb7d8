"""A graph that `recqual twin` stored, put behind the parser and given seeded variables."""
