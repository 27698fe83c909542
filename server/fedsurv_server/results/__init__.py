"""What a finished study knows, as records, tables, files and a report."""
