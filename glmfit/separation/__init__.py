"""Whether a maximum exists: the certificate of overlap, the linear program, and the cone of separating directions."""
