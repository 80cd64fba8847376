"""Getting models' texts for a study's images: from an engine, or from a table."""
