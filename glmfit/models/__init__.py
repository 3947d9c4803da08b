"""One folder for each kind of model, and the types that they share."""
