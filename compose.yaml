# docs/container.md describes this file.
name: stream-pca

services:
  stream-pca:
    build: .
    restart: unless-stopped
    # With PostgreSQL, the host name identifies the owner of each source.
    hostname: stream-pca
    ports:
      # The page has no TLS, and a published port bypasses the host's firewall.
      - "127.0.0.1:8470:8470"
    volumes:
      - data:/data
      - ./config:/config:ro
    environment:
      TZ: ${TZ:-UTC}
    env_file:
      # NAME=value lines, for the ${NAME} references in the settings.
      - path: secrets.env
        required: false
    stop_grace_period: 15s
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    ulimits:
      # A core dump would hold faces and passwords.
      core: 0
    logging:
      driver: local

volumes:
  data:
