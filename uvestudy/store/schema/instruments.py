"""What was computed from a study's images, and takes too long to compute again for each report."""

from sqlalchemy import JSON, Column, Table, Text

from uvestudy.store.schema.core import metadata, owner

measurements = Table(
    "measurements",
    metadata,
    owner("study_id", "studies", primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)
