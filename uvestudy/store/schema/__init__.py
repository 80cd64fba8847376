"""The tables, one module for each area of the product."""

import importlib
import pkgutil

from sqlalchemy import MetaData

from uvestudy.store.schema.core import metadata


def whole_schema() -> MetaData:
    for found in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{found.name}")
    return metadata
