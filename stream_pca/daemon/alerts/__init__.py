"""Delivery of stored events to the configured receivers (a transactional outbox)."""
