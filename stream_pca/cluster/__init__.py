"""A Dask compute backend for `Recognizer.learn` and `Recognizer.rebuild`.

    with connect("tcp://10.0.0.5:8786") as cluster:
        recognizer.learn("/mnt/archive", cluster=cluster)

The scheduler and the workers need the same version of stream-pca as the client. Workers read
photos, videos and network weights directly, so these must be on a shared file system, at the same
absolute path on every host. Workers never open the store: the client streams its faces to them.
"""

from stream_pca.cluster.backend import DaskBackend, connect
from stream_pca.cluster.connection import ClusterError, ClusterTimeouts

__all__ = ["ClusterError", "ClusterTimeouts", "DaskBackend", "connect"]
