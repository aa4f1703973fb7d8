"""The best values of a mode's `vary` table."""
