"""`doorvault demo`: a short tour of the real daemon, and a virtual door to try it at."""
