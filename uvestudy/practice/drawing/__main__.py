"""Redraw the shipped faces: all of them, or those named."""

import sys

from PIL.Image import Resampling

from uvestudy.practice.drawing.portraits import PORTRAITS, draw
from uvestudy.practice.faces import FOLDER

for name in sys.argv[1:] or PORTRAITS:
    draw(name, 1024).resize((640, 640), Resampling.LANCZOS).save(FOLDER / f"{name}.jpg", quality=88)
    print(name)
