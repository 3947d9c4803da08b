"""Tables, the summary and plots."""
