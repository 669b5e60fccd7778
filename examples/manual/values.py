"""Describes one array to janus. Its argument is the array's type, such as float16."""

import sys

import numpy as np

import janusmon

with janusmon.stream("compute").kernel("exp"):
    logits = np.exp(np.linspace(-1, 3, 1000, dtype=sys.argv[1]))
janusmon.tensor("logits", logits)
