# docs/container.md describes the use of this image. It builds for linux/amd64 and linux/arm64.
FROM python:3.13-slim

COPY pyproject.toml README.md /tmp/source/
COPY stream_pca /tmp/source/stream_pca
# Every dependency has a wheel for both architectures, so the image needs no compiler.
RUN python -m pip install --no-cache-dir --only-binary :all: "/tmp/source[postgres]" \
    && rm -r /tmp/source

# A new volume inherits the owner and the mode of /data.
RUN useradd --uid 1000 --user-group --home-dir /data --shell /usr/sbin/nologin stream-pca \
    && install -d -o stream-pca -g stream-pca -m 0700 /data
COPY config/container.yaml /config/

ENV HOME=/data \
    STREAM_PCA_CONFIG=/config/container.yaml \
    STREAM_PCA_DATA=/data/store \
    STREAM_PCA_WEIGHTS=/data/weights

# Numeric, so that Kubernetes can verify `runAsNonRoot`.
USER 1000:1000
WORKDIR /data
VOLUME /data
EXPOSE 8470

# /healthz needs no token. Unlike urllib, http.client ignores the proxy variables.
HEALTHCHECK --interval=30s --timeout=10s --start-period=120s --retries=3 \
    CMD ["python", "-I", "-c", "import http.client, sys; connection = http.client.HTTPConnection('127.0.0.1', 8470, timeout=8); connection.request('GET', '/healthz'); response = connection.getresponse(); print(response.read().decode()); sys.exit(response.status != 200)"]

# In exec form, the daemon receives SIGTERM and SIGHUP directly.
ENTRYPOINT ["stream-pca"]
CMD ["run", "--listen", "0.0.0.0:8470"]
