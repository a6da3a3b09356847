"""Generated samples of the traits other than the finger and the face: a module a trait."""
