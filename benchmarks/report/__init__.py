"""Show a run: its tables as Markdown, LaTeX and CSV, and one page with its plots."""
