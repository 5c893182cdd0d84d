"""The queries of the store, grouped by table. `Transaction` holds one instance of each."""
