"""From a gene score and clinical variables to a risk: the shared coding, the locked model, a reference."""
