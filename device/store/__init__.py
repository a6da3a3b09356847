"""All that a door keeps on disk. docs/internals/storage.md gives the formats."""
