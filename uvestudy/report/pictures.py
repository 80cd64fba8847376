"""Pictures inside figures. Matplotlib would put each into an SVG as a PNG, which is large and slow to make."""

import base64
import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from PIL import Image


def show_picture(axes: Axes, picture: Image.Image, extent: tuple[float, float, float, float] = (0, 1, 0, 1)) -> None:
    """Fill the axes with the picture, at its own proportions. A PDF holds its pixels, and an SVG a fine JPEG."""
    left, right, bottom, top = extent
    axes.add_image(_Picture(axes, picture, extent))
    axes.set(xlim=(left, right), ylim=(bottom, top), box_aspect=picture.height / picture.width)


class _Picture(AxesImage):
    def __init__(self, axes: Axes, picture: Image.Image, extent: tuple[float, float, float, float]) -> None:
        super().__init__(axes, extent=extent, interpolation="none", origin="upper")
        self.set_data(np.asarray(picture))
        self._picture = picture

    def draw(self, renderer: Any) -> None:
        if not hasattr(renderer, "writer"):
            super().draw(renderer)
            return
        self._picture.save(jpeg := io.BytesIO(), "JPEG", quality=92, subsampling=0)
        box = self.get_window_extent(renderer)
        place = {"x": box.x0, "y": renderer.height - box.y1, "width": box.width, "height": box.height}
        source = {"xlink:href": f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"}
        renderer.writer.element("image", attrib=source, **{name: f"{value:.2f}" for name, value in place.items()})
