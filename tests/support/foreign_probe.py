"""recqual's probe for one model after another, so that TensorFlow is imported only once.

A line names a SavedModel, the next ones are questions about it, and an empty line ends them.
"""

import itertools
import os
import sys

from recqual.worker import probe

if __name__ == "__main__":
    lines, answers = sys.stdin, os.dup(1)
    while path := next(lines, "").rstrip("\n"):
        os.dup2(answers, 1)
        sys.stdin = itertools.takewhile(str.strip, lines)
        probe.main([path])
