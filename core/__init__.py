"""The shared nouns: settings, modes, families, the run record and errors."""
