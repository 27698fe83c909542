"""All that decides what leaves a site. An auditor starts at gatekeeper.py."""
