"""Several servers on one machine, measured as one."""
