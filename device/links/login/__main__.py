"""What PAM runs, as `python -m device.links.login pam`."""

from device.links.login.command import main

main()
