"""The tests that users run, a file a concern."""
