"""The public page: assess a face, compare two, or run a batch."""

from uvestudy.web.demo.api import routes
from uvestudy.web.demo.blocks import page

__all__ = ["page", "routes"]
