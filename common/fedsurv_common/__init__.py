"""What sites and the coordinator share: statistics, plan, signature, wire format and masking."""
