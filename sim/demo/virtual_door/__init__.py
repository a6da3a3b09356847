"""A page on which anyone can visit the simulated door. The console of a real door has nothing of it."""
