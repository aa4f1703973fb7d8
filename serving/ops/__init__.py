"""What to optimise next: nodes timed alone, and native stacks."""
