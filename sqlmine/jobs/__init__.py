"""What one call works with: its options, its source and index, and the columns of its result."""
