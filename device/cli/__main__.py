"""Lets `python -m device.cli` run the command line."""

from device.cli import main

main()
