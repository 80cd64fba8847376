"""Backups in a folder or a private Hub bucket: images, snapshots, and a record of each finished participant."""
