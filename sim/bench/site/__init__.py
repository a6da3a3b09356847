"""`doorvault bench site`."""
