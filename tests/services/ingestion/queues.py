from stream_pca.services.ingestion.directory_queue import DirectoryIngestQueue
from stream_pca.services.ingestion.options import IngestOptions
from tests.servers import wait_until


def queue_directory(recognizer, directory):
    """Wait until all files are pending. Return a function that ingests the pending files."""
    services = recognizer.services
    queue = DirectoryIngestQueue(
        services.store, services.retention, services.clock, directory, "watch", once=False
    )
    wait_until(lambda: len(queue.poll_files()) == len(list(directory.iterdir())))
    return lambda: list(services.ingestion.ingest_pending_files(queue, IngestOptions("door")))
