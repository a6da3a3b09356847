"""Alerts: where they go, what they say and how one is sent. `device.links.alerts` decides when to send them."""
