"""From files, frames and targets to the numbers that the method reads."""
