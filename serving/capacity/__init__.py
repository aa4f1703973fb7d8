"""The load that a mode takes at a CPU target or a latency SLO."""
