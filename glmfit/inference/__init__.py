"""What a fit found: the Model and its parts."""
