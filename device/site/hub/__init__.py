"""The hub's side of a site."""
