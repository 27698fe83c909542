"""The exact answer to each question. Nothing here decides what may leave the site."""
