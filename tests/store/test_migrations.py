import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from uvestudy.errors import Refusal
from uvestudy.store.database import open_store
from uvestudy.store.schema import whole_schema


def test_the_migrations_give_the_schema(any_store):
    with any_store.read() as db:
        assert compare_metadata(MigrationContext.configure(db), whole_schema()) == []


def test_a_database_from_a_later_version_is_refused(store, settings):
    with store.write() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Refusal, match=r"format 9999.*Upgrade uvestudy"):
        open_store(settings)
