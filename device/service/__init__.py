"""Administration of the door. The same operations run in the daemon, or in a command while no daemon runs."""
