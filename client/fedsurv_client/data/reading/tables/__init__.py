"""Opens files, finds their tables, and reads small ones as strings."""
