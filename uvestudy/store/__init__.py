"""The database, the stored images and their backups. Only this package speaks SQL."""
