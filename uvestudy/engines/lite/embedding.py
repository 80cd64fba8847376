"""Finds the face and passes its two crops through the vision tower. Only this part of the engine needs torch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from uvestudy.engines.lite.features import VIEWS, Features, Gaze, framing, patch_weights
from uvestudy.engines.lite.gaze import measure_gaze
from uvestudy.engines.lite.prompts import PictureEmbeddings
from uvestudy.engines.lite.weights import Weights
from uvestudy.faces.backbone import patch_embeddings, tower_pass
from uvestudy.faces.checkpoint import SIDE
from uvestudy.faces.finder import SURE, find_heads
from uvestudy.faces.framing import Face

# A head that spans less than this share of the picture's longer side is shown with its body.
_FULL_LENGTH = 0.5


def embed_with_body(image: Image.Image, weights: Weights) -> Features:
    """As `embed`, and for a robot that is shown full length the features of the whole picture too."""
    features = embed(image)
    face = features.faces[0] if features.faces else None
    if not face or face.box[2] - face.box[0] >= _FULL_LENGTH * max(image.size):
        return features
    if weights.predict(features).kind != "robot":
        return features
    whole = embed(image, [])
    return replace(features, whole=whole) if face.confidence >= SURE else whole


def embed(image: Image.Image, faces: Sequence[Face] | None = None) -> Features:
    """Give the `faces` if they are known already, as for an edited copy of a picture."""
    image, turned_away = image.convert("RGB"), False
    if faces is None:
        heads = find_heads(image)
        faces, turned_away = heads.faces, heads.turned_away
    frame, fill = framing(faces[0] if faces else None, image.size), _border_colour(image)
    states = tower_pass([square.cut(image, SIDE, fill) for square in (frame.head, frame.close)])
    middle, last, weights = _unit(states.middle.numpy()), _unit(states.last.numpy()), patch_weights(frame)
    views = dict(zip(("head", "close"), states.embeddings.numpy(), strict=True))
    for depth, (head, close) in (("middle", middle), ("last", last)):
        views[f"eyes_{depth}"] = (weights["left_eye"] + weights["right_eye"]) @ close
        views[f"mouth_{depth}"] = weights["mouth"] @ close
        views[f"skin_{depth}"] = weights["skin"] @ close
        views[f"hair_{depth}"] = weights["hair"] @ head
    vectors = {name: _unit(vector) for name, vector in views.items()}
    left, right = (_unit(weights[eye] @ last[1]) for eye in ("left_eye", "right_eye"))
    vectors["eye_difference"] = np.abs(left - right)
    stacked = np.stack([vectors[name] for name in VIEWS]).astype("f4")
    gaze = measure_gaze(image, faces[0].landmarks) if faces else Gaze()
    return Features(stacked, tuple(faces), image.size, turned_away=turned_away, gaze=gaze)


def embed_picture(image: Image.Image) -> PictureEmbeddings:
    """The uncropped picture, squeezed square as SigLIP was trained."""
    states = tower_pass([image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR)], exact=True)
    return PictureEmbeddings(_unit(states.embeddings[0].numpy()), _unit(patch_embeddings(states.last[0]).numpy()))


def _border_colour(image: Image.Image) -> tuple[int, ...]:
    """What a crop is padded with, so that a plain background runs on past the picture's edge."""
    small = np.asarray(image.resize((32, 32), Image.Resampling.NEAREST))
    border = np.concatenate([small[0], small[:, 0], small[:, -1]])
    return tuple(int(level) for level in np.median(border, axis=0))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
