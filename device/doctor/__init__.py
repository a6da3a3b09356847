"""`doorvault doctor`: checks of an installation and of its wiring."""
