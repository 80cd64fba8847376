"""The participant's page, and the routes that its runner calls."""

from uvestudy.web.study.api import routes
from uvestudy.web.study.shell import Sealed, page

__all__ = ["Sealed", "page", "routes"]
