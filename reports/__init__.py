"""A run's record, drawn as HTML, JUnit, JSON and terminal text."""
