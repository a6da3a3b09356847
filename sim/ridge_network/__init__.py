"""Fits the network that enhances a print's ridges (`device/traits/finger/enhancement.py`)."""
