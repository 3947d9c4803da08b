"""All wording, tables, formats and plots."""
