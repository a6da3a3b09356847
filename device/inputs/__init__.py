"""Reads the files that users supply: images, clips and tables."""
