"""A site on the network: its folder, its Flower node and its self-test."""
