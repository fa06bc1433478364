"""What the levels of a category and the words of a text say about the target."""
