"""Who has been erased, so that no backup keeps them or brings them back."""

from sqlalchemy import Column, Table, Text

from uvestudy.store.schema.core import metadata

# The key is a hash of the participant's random token, and says nothing of the person.
erasures = Table("erasures", metadata, Column("key", Text, primary_key=True))
