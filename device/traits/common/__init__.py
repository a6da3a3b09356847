"""Code that several traits share."""
