"""What `-m preflight` looks at. Nothing here builds, and no finding is raised."""
