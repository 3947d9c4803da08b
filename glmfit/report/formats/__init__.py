"""A Sheet as text, Markdown, HTML, LaTeX or Word. Each format escapes what it would otherwise interpret."""
