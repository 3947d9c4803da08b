"""The public calls: names, options and docstrings. They compute nothing themselves."""
