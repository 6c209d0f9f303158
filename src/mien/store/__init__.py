"""The one SQLite file: its schema, its migrations and every statement."""
