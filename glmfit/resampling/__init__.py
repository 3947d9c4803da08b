"""What refits a model many times."""
