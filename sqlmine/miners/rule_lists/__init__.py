"""C4.5rules: from the paths of a tree to a short, ordered list of rules."""
