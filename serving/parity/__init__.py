"""Whether a mode gives the right scores, and if not, on which request and at which node."""
