"""The links to other systems: MQTT, Prometheus and PAM. Each is a client of the daemon's socket."""
