"""Long trials of the real daemon. Each raises DoorvaultError at the first check that fails."""
