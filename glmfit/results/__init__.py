"""The results that users hold. They delegate, and compute nothing themselves."""
