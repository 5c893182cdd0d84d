"""Detection of changes in the distribution of a stream of vectors."""
