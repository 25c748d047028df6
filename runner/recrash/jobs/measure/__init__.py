"""How often: the failure rates of repros, and whether one fails less than another."""
