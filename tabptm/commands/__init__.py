"""The `tabptm` program, with its evaluations and reports."""
