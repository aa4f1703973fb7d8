"""One side of a comparison: a server under load, the model alone, its nodes, or a twin."""
