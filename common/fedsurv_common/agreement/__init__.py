"""Sequential rank agreement (Ekstrøm, Gerds and Jensen): how far down ranked lists agree. Lower is better."""
