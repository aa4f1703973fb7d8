"""Pure functions that read graphs, timelines and TSVs, and the statistics."""
