"""The region round the eye is read from the iris's picture."""

from sim.synthetic.bodies.iris import sample

__all__ = ["sample"]
