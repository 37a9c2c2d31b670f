"""Opening and saving the user's files."""
