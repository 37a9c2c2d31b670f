"""Sizing an arm: what its drives can give, and what its workspace asks of them."""
