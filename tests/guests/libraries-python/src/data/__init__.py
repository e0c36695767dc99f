"""A package, so its files are in the module."""
