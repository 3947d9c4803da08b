"""Methods that maximise an objective. None sees a row."""
