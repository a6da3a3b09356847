"""`doorvault simulate`: runs a user's script against the real daemon on simulated hardware."""
