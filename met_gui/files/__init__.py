"""What every file format shares: reading TOML with helpful errors, and writing without losing data."""
