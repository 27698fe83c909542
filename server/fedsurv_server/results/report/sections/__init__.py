"""The sections of the report, each with its figures. page.py puts them in order."""
