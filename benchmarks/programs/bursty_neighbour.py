"""Sweeps through memory on one core in random bursts, half of the time, until its input closes."""

import random
import select
import sys
import time

import numpy as np

if __name__ == "__main__":
    draw, memory = random.Random(1), np.zeros(8 << 20)
    while not select.select([sys.stdin], [], [], draw.expovariate(1 / 2))[0]:
        until = time.monotonic() + draw.expovariate(1 / 2)
        while time.monotonic() < until:
            memory += 1
