"""Draws random words with uneven letters, as samples for a model that reads text."""

import random
import string
import time

from PIL import Image, ImageDraw, ImageFont

font = ImageFont.load_default(size=24)


def sample() -> bytes:
    word = "".join(random.choices(string.ascii_lowercase, k=10))
    image = Image.new("L", (192, 32), 255)
    draw = ImageDraw.Draw(image)
    for place, letter in enumerate(word):
        draw.text((4 + 18 * place, random.randrange(5)), letter, font=font, fill=0)  # calls
    return image.tobytes()


pixels = 0
end = time.monotonic() + 8
while time.monotonic() < end:
    pixels += len(sample())
print("pixels", pixels)
