"""Decodes JSON lines of a corpus into typed records."""

import json
import random
import time

import msgspec


class Document(msgspec.Struct):
    id: int
    text: str
    labels: list[str]


decoder = msgspec.json.Decoder(Document)


def next_line() -> bytes:
    words = " ".join(f"w{random.randrange(5000)}" for _ in range(200))
    return json.dumps({"id": random.randrange(10**9), "text": words, "labels": ["news", "en"]}).encode()


words = 0
end = time.monotonic() + 8
while time.monotonic() < end:
    document = decoder.decode(next_line())  # calls
    words += len(document.text.split())
print("words", words)
