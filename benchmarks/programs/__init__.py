"""The peers and test servers. Each runs as a process of its own."""
