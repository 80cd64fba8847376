"""Alembic's entry point. `store.migrate` hands it a connection that is already in the writer's transaction."""

from alembic import context

from uvestudy.store.schema import whole_schema

context.configure(context.config.attributes["connection"], target_metadata=whole_schema(), render_as_batch=True)
context.run_migrations()
