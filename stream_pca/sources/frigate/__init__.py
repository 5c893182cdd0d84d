"""The protocol of Frigate: its MQTT messages and its HTTP API."""
