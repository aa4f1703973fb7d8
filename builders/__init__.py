"""How a SavedModel and a TSV come to be."""
