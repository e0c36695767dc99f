"""What runs only inside a component. `trimtab_wit` is made by componentize-py at build time."""
