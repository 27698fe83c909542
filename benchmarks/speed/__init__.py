"""Times every command and function, with the peers on the same data in the same run."""
