"""How a new row may differ from the training rows: copies, new groups and later dates."""
