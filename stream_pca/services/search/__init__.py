"""Search by face, groups of strangers, and the index that both use."""
