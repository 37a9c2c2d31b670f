"""What this computer has of the things that MET uses, and how to get the rest. No instrument is contacted."""
