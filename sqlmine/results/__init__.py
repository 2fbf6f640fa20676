"""What a verb returns: the rows, how they were found, and ways to use and show them."""
