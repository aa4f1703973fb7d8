"""Driving a load client: its command line, and reading what it leaves behind."""
