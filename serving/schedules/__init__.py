"""Which mode runs when, and when to stop.

A schedule is a function that measures one block: each mode at its loads, in fresh processes.
To add one, write it in a file here, and list it in `choosing.py`.
"""
