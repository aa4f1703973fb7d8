"""What the user asked for: settings, modes, families, and what they select."""
