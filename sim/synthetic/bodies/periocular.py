"""Generated periocular samples, which are the same pictures as the iris's."""

from sim.synthetic.bodies.iris import sample

__all__ = ["sample"]
