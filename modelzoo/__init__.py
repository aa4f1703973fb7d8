"""The packaged families, a folder each. Nothing imports one by name."""
