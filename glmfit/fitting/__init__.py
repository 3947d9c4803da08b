"""From a Problem to its maximum: separation, Firth's fallback, checks and refits."""
