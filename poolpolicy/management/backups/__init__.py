"""Backing the database up, and restoring it."""
