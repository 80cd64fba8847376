"""Bringing a database up to this version's schema."""

import threading
from pathlib import Path

from sqlalchemy import Connection, column, inspect, select, table

from uvestudy.errors import Refusal

_MIGRATIONS = Path(__file__).with_name("migrations")
# Alembic keeps the running migration in module globals, and a snapshot may be opened in another thread.
_ONE_AT_A_TIME = threading.Lock()


def migrate(db: Connection) -> None:
    """Upgrade within the caller's transaction, so that a failure leaves the database as it was."""
    # A revision's file name begins with its number. Reading that spares an up-to-date database the import of Alembic.
    revisions = sorted(path.name[:4] for path in (_MIGRATIONS / "versions").glob("[0-9]*.py"))
    versioned = inspect(db).has_table("alembic_version")
    current = db.scalar(select(column("version_num")).select_from(table("alembic_version"))) if versioned else None
    if current == revisions[-1]:
        return
    if current is not None and current not in revisions:
        raise Refusal(
            f"The database has format {current}, and this version of uvestudy knows formats up to {revisions[-1]}. "
            "Nothing was changed. Upgrade uvestudy."
        )
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    with _ONE_AT_A_TIME:
        command.upgrade(config, "head")
