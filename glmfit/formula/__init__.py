"""From a formula and a frame to a Spec, and from a Spec and any frame to blocks of the design."""
