"""Copies of a face on other backgrounds and in other frames, so that a model learns the face and not its setting.

In most collections the setting gives the kind of face away: renders stand on grey, and people in front of scenes.
"""

import random

import cv2
import numpy as np
from PIL import Image, ImageFilter, ImageOps

from uvestudy.faces.framing import Face
from uvestudy.faces.geometry import FaceShape, Window

# GrabCut works on a copy of this size, which is enough for an outline.
_SIDE = 160


def cut_out(image: Image.Image, face: Face, mask: Image.Image, chance: random.Random) -> Image.Image:
    """The head alone on a plain colour, closely framed, and mirrored half of the time."""
    grey, tint = chance.uniform(60, 230), chance.choice([0, 0, 30])
    red, green, blue = (round(grey + chance.uniform(-tint, tint)) for _ in range(3))
    pasted = Image.composite(image.convert("RGB"), Image.new("RGB", image.size, (red, green, blue)), mask)
    left, top, right, bottom = mask.getbbox() or (0, 0, *image.size)
    chin = float(face.landmarks.points[:, 1].max())
    bottom = min(bottom, round(chin + (chin - top) * chance.uniform(0.02, 0.25)))
    margin = round((right - left) * chance.uniform(0, 0.1))
    frame = np.clip([left - margin, top - margin, right + margin, bottom], 0, image.size * 2)
    framed = pasted.crop(tuple(frame.tolist()))
    return ImageOps.mirror(framed) if chance.random() < 0.5 else framed


def head_mask(image: Image.Image, face: Face) -> Image.Image:
    """White on the head and neck. The face is sure to be in, and whatever is beside or above the head's box is out."""
    small = ImageOps.contain(image.convert("RGB"), (_SIDE, _SIDE))
    left, top, right, bottom = np.multiply(face.box, small.width / image.width)
    x, y = np.meshgrid(np.arange(small.width), np.arange(small.height))
    across, down = (2 * x - left - right) / (right - left), (2 * y - top - bottom) / (bottom - top)
    labels = np.full(x.shape, cv2.GC_PR_BGD, np.uint8)
    labels[np.hypot(across / 0.7, down / 0.9) < 1] = cv2.GC_PR_FGD
    labels[(np.abs(across) > 1.05) | (np.abs(down) > 1.2)] = cv2.GC_BGD
    inside = cv2.resize(Window(0, 0, *image.size).fill(FaceShape(face.landmarks).outline), small.size) > 0.5
    labels[inside] = cv2.GC_FGD
    labels[0, [0, -1]] = cv2.GC_BGD
    cv2.setRNGSeed(0)
    cv2.grabCut(np.asarray(small), labels, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_MASK)
    _, regions = cv2.connectedComponents(np.isin(labels, (cv2.GC_FGD, cv2.GC_PR_FGD)).astype(np.uint8))
    head = np.isin(regions, regions[inside])
    smooth = Image.fromarray(head.astype(np.uint8) * 255).filter(ImageFilter.MedianFilter(5))
    return smooth.resize(image.size, Image.Resampling.BILINEAR)
