"""Publishing models and TSVs by name, and fetching them: on a hub, or in a folder."""
