"""Joins the traits, the vault and fusion into enrolment and recognition. Only `setup` reads files."""
