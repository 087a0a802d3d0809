"""Parses a stream of messages, and adds up the size of a field that most of them lack."""

import random
import time

from google.protobuf.type_pb2 import Type


def next_record(number: int) -> bytes:
    message = Type(name=f"record-{number}", oneofs=[f"choice-{choice}" for choice in range(20)])
    if random.random() < 0.1:
        message.source_context.file_name = "records.proto"
    return message.SerializeToString()


number = context_bytes = 0
end = time.monotonic() + 8
while time.monotonic() < end:
    message = Type.FromString(next_record(number))
    context_bytes += message.source_context.ByteSize()  # calls
    number += 1
print("records", number)
