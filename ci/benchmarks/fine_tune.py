"""A few steps of fine-tuning DistilGPT2 on one thread, with no word of memcurve: fine_tune.py STEPS

Once it has loaded the model it says so, and goes on when its input has a line.
"""

import sys
import time

import torch
from transformers import AutoModelForCausalLM

MODEL = "distilbert/distilgpt2"
# With fewer tokens a step has several peaks of nearly one height, and two tools may rightly name different ones.
BATCH_SHAPE = (3, 192)


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = AutoModelForCausalLM.from_pretrained(MODEL).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    input("ready\n")
    start = time.process_time()
    for _ in range(int(sys.argv[1])):
        tokens = torch.randint(model.config.vocab_size, BATCH_SHAPE)
        outputs = model(input_ids=tokens, labels=tokens)
        outputs.loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    print(f"processor_seconds {time.process_time() - start:.4f}")


if __name__ == "__main__":
    main()
