"""The typed messages that cross a boundary: between processes, into the log, or out of the API."""
