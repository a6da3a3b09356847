"""A joined door's side of a site."""
