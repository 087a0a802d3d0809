"""Rewards sampled translations with their sentence BLEU."""

import random
import time

from sacrebleu.metrics import BLEU

bleu = BLEU(effective_order=True)
vocabulary = [f"word{i}" for i in range(300)]


def sentence() -> str:
    return " ".join(random.choices(vocabulary, k=40)) + "."


reward = 0.0
end = time.monotonic() + 8
while time.monotonic() < end:
    hypothesis, reference = sentence(), sentence()
    reward += bleu.sentence_score(hypothesis, [reference]).score  # calls
print("done", reward > 0)
