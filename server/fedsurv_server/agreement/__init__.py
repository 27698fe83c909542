"""Whether a study's cohorts agree on the genes, and how far down their rankings."""
