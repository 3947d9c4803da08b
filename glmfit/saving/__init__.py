"""The format of a saved model, as docs/saving.md describes it. Later releases must read all that this one writes."""
