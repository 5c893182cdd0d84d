"""Wall time of grouping strangers and of searching by photo, on a small and a large store."""

from functools import partial

import cv2

from stream_pca import Recognizer
from stream_pca.synthetic import render_portrait
from tools.bench import stores
from tools.bench.commands import Timings, compare_sizes, open_api_client
from tools.bench.features import time_in_process
from tools.bench.timing import BenchmarkConfig, time_call

VISITOR = 1


def benchmark_strangers(config: BenchmarkConfig) -> None:
    def measure_operations(count: int) -> Timings:
        directory, photo = config.work_directory / str(count), config.work_directory / "visitor.jpg"
        cv2.imwrite(str(photo), render_portrait(VISITOR, 9))
        stores.populate_sightings(directory, count, face_count=count)
        with Recognizer(directory) as recognizer:
            recognizer.services.model_loader.ensure_model_loaded()
            timing = time_in_process(recognizer.services.strangers.process_backlog)
            yield "Grouping an upgraded store", timing.wall_s
            yield "Grouping an upgraded store, CPU time", timing.cpu_s
            yield "Listing the groups", time_call(recognizer.strangers)
            visits = (list(recognizer.watch(render_portrait(VISITOR, shot))) for shot in range(5))
            yield "`watch` of one stranger's photo", time_call(partial(next, visits), 5)
        with Recognizer(directory) as recognizer, open_api_client(recognizer) as client:

            def post_search() -> None:
                response = client.post("/api/search", content=photo.read_bytes())
                assert len(response.json()["sightings"]) == 5

            yield "A daemon's first search, HTTP", time_call(post_search)
            yield "A later search, HTTP", time_call(post_search, 5)
            enrollments = (recognizer.enroll(f"P{i}", render_portrait(i)) for i in range(2, 7))
            yield "Enrolling one photo in that daemon", time_call(partial(next, enrollments), 5)
        yield "`search`", config.run_command("search", photo, store=str(count)).wall_s

    compare_sizes(measure_operations, 10_000, 100_000, "kept faces")
