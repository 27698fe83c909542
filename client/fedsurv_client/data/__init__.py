"""A site's cohorts: reading their files, naming their genes, and checking them."""
