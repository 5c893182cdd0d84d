# Settings for stream-pca. Use them with --config FILE or STREAM_PCA_CONFIG.
# Every key is optional, and the values that are not commented out are the defaults.
# A relative path starts at this file's directory. docs/configuration.md has the details.

# data: ~/faces            # the store; by default your user data directory
# database: postgresql://faces:${DB_PASSWORD}@db.example.org/faces   # see docs/scaling.md

# A new store saves these four. Change them later with `rebuild --features`.
# features: auto           # or neural, gradients or pixels
# cropped: false           # true if each image is one precropped face or object
# detector: yunet.onnx     # a YuNet file, or the name of a plugin
# embedder: arcface.onnx   # an ArcFace-style network, or the name of a plugin

# Where ONNX Runtime runs the networks. For CUDAExecutionProvider, install onnxruntime-gpu.
execution_provider: CPUExecutionProvider

# What `stream-pca run` watches, each under a name. ${NAME} is taken from the environment.
sources:
  # door: rtsp://viewer:${DOOR_PASSWORD}@192.0.2.7/live
  # drive:
  #   url: https://192.0.2.8/stream.mjpg
  #   region: [0.25, 0, 0.5, 1]   # left, top, width and height, as fractions of the frame
  #                               # or a polygon: [[0.2, 0], [0.8, 0], [0.5, 1]]
  #   rtsp_transport: auto        # TCP, and then UDP; or tcp, or udp
  #   read_timeout_s: 10          # without a frame; the default grows for a slower camera
  #   poll_interval_s: 1          # for a URL that returns one JPEG per request
  #   rotation_degrees: 90        # clockwise; by default it is estimated from the faces
  #   aspect_ratio: 16:9          # the true shape before the rotation; estimated likewise
  #   verify_tls: false           # for a camera with a self-signed certificate
  # desk: 0                       # a webcam's number
  # snapshots: ~/camera-uploads   # a directory, with its subdirectories

# A Frigate server whose person objects get names; see docs/recipes/frigate.md.
# frigate:
#   url: http://192.0.2.5:5000
#   mqtt: mqtt://faces:${MQTT_PASSWORD}@broker.local

# enroll: ~/people         # photos or a video put in ~/people/NAME/ enroll NAME

# Where events go; see docs/alerts.md.
alerts:
  # - apprise: ntfys://${NTFY_TOPIC}   # a phone notification with a picture
  # - file: events.jsonl
  # - webhook: https://hooks.example.org/door
  #   only: strangers
  # - mqtt: mqtt://faces:${MQTT_PASSWORD}@broker.local

faces:
  min_size_px: 40          # smaller faces are not detected; at least 24

matching:
  false_name_rate: 1%      # at most this fraction of strangers is given a name

sightings:
  stranger_after_s: 5      # someone still in view is reported as a stranger after this long
  repeat_after_s: 30       # someone who returns within this time is not reported again

learning:
  components: 256          # the number of principal components
  half_life: 20000         # a face's weight halves after this many newer faces
  rebuild_after_faces: 200 # new faces that trigger a rebuild
  rebuild_at: 03:00        # the nightly rebuild, in local time

retention:
  faces_days: 7            # images of sightings, strangers' included
  sightings_days: 90
  audit_days: 365
  max_megabytes: 2000      # for sightings and their images; the oldest go first

web:
  # listen: 127.0.0.1:8470 # serve the page and the API during `run`
  max_upload_megabytes: 200
