"""The guided set-up, which takes a door from a blank card to working. It can be run again."""
