# The settings of the container. example.yaml describes every key.
# Write each password as ${NAME}, and set it in secrets.env: this file is copied into the image.

# sources:
#   door: rtsp://viewer:${DOOR_PASSWORD}@192.0.2.7/live

# frigate:
#   url: http://192.0.2.5:5000
#   mqtt: mqtt://192.0.2.5
