"""Tools that build the documentation site. They are left out of the wheel."""
