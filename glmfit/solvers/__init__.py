"""Methods that maximise an objective. None depends on the kind of model."""
