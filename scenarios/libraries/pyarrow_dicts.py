"""Turns small batches of long records with a nested field into Arrow tables, and writes them as Parquet."""

import io
import random
import time

import pyarrow as pa
import pyarrow.parquet as pq


def record() -> dict:
    text = " ".join(f"w{random.randrange(5000)}" for _ in range(1500))
    return {"id": random.randrange(10**9), "meta": {"text": text, "score": random.random()}}


written = 0
end = time.monotonic() + 8
while time.monotonic() < end:
    rows = [record() for _ in range(2)]
    table = pa.Table.from_pylist(rows)  # calls
    sink = io.BytesIO()
    pq.write_table(table, sink)
    written += sink.tell()
print("written", written > 0)
