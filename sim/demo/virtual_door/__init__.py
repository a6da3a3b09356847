"""A page on which anyone can visit the simulated door. A real door's console does not have it."""
