"""Parts of the tick that are compiled apart, and cost nothing until a command wakes them."""
