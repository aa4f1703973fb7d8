"""Single nodes of a model: cut out with their real inputs, timed alone, and saved."""
