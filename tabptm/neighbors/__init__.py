"""Feature weights, and the search for the nearest rows."""
