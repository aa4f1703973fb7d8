"""Which mode runs when, and when to stop. A schedule is a function of a `Job`."""
