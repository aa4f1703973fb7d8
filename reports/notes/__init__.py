"""Build notes: a Markdown section for each model, kept up to date in a team's own file."""
