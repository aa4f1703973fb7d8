"""Several servers on one machine, or several endpoints, measured as one."""
