"""Pure functions over arrays. A higher score always means higher risk."""
