"""Tokenizes long sequences of proteins, which have no spaces."""

import random
import time

from tokenizers import Tokenizer, models

ACIDS = "ACDEFGHIKLMNPQRSTVWY"
merges = [(first, second) for first in ACIDS[:8] for second in ACIDS]
pieces = [*ACIDS, *(first + second for first, second in merges)]
tokenizer = Tokenizer(models.BPE({piece: number for number, piece in enumerate(pieces)}, merges))

tokens = 0
end = time.monotonic() + 8
while time.monotonic() < end:
    sequence = "".join(random.choices(ACIDS, k=4000))
    tokens += len(tokenizer.encode(sequence).ids)  # calls
print("tokens", tokens)
