"""Validates each batch of labels, which form trees, with an adapter that it makes on the spot."""

from __future__ import annotations

import time

from pydantic import BaseModel, TypeAdapter


class Box(BaseModel):
    width: int
    height: int


class Label(BaseModel):
    box: Box
    parts: list[Label]


def validate(rows: list) -> list[Label]:
    return TypeAdapter(list[Label]).validate_python(rows)  # calls


labels = 0
end = time.monotonic() + 8
while time.monotonic() < end:
    labels += len(validate([{"box": {"width": width, "height": 9}, "parts": []} for width in range(16)]))
print("labels", labels)
