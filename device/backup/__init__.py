"""Making and restoring encrypted backups."""
