"""The baselines. This script runs in the peers' environment, so it must not import stream_pca."""

import sys
import time
from multiprocessing import Pool
from pathlib import Path

import cv2
import numpy as np

FACE_SHAPE = (64, 64)
LOOP_FPS, MIN_FACE_PX = 5, 34
MIN_SCORE = 0.7
"""The detector score from which stream-pca accepts a face."""
TEMPLATE = np.float32([[38.3, 51.7], [73.5, 51.5], [56.0, 71.7], [41.5, 92.4], [70.7, 92.2]])
"""The ArcFace landmark positions in a 112x112 chip."""


def iterate_frames(path: str):
    video = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while (frame := video.read()[1]) is not None:
        yield frame


def generate_noise_images(count: int) -> list[np.ndarray]:
    """The running time of EigenFaceRecognizer does not depend on the content of its images."""
    return list(np.random.default_rng(0).integers(0, 256, (count, *FACE_SHAPE), np.uint8))


def run_cascade_loop(*paths: str) -> None:
    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")
    recognizer = cv2.face.EigenFaceRecognizer_create()
    recognizer.train(generate_noise_images(16), np.arange(16) // 8)
    for path in paths:
        for frame in iterate_frames(path):
            gray = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
            for x, y, w, h in cascade.detectMultiScale(gray, 1.1, 5, minSize=(40, 40)):
                recognizer.predict(cv2.resize(gray[y : y + h, x : x + w], FACE_SHAPE))


def iterate_sampled_frames(path: str, fps: float):
    """Yield `fps` frames per second. The other frames are decoded, but not converted to BGR."""
    video = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    stride, index = max(1, round(video.get(cv2.CAP_PROP_FPS) / fps)), 0
    while video.grab():
        if index % stride == 0:
            yield video.retrieve()[1]
        index += 1


def run_neural_loop(detector: str, embedder: str, *paths: str) -> None:
    """Run YuNet on whole frames at `LOOP_FPS`, and embed each face of at least `MIN_FACE_PX`."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(embedder, options)
    input_name, face_count = session.get_inputs()[0].name, 0
    yunet = cv2.FaceDetectorYN_create(detector, "", (320, 320), MIN_SCORE)
    for path in paths:
        for frame in iterate_sampled_frames(path, LOOP_FPS):
            yunet.setInputSize(frame.shape[1::-1])
            detections = yunet.detect(frame)[1]
            for detection in [] if detections is None else detections:
                if min(detection[2:4]) < MIN_FACE_PX:
                    continue
                landmarks = detection[4:14].reshape(5, 2)
                matrix, _ = cv2.estimateAffinePartial2D(landmarks, TEMPLATE, method=cv2.LMEDS)
                chip = cv2.warpAffine(frame, matrix, (112, 112))
                blob = cv2.dnn.blobFromImage(chip, 1 / 128, mean=(127.5,) * 3, swapRB=True)
                session.run(None, {input_name: blob})
                face_count += 1
    print(face_count)


def encode_photo(path: Path) -> int:
    import face_recognition

    return len(face_recognition.face_encodings(face_recognition.load_image_file(path)))


def encode_directory(directory: str, process_count: str) -> None:
    import dlib

    with Pool(int(process_count)) as pool:
        pool.map(encode_photo, sorted(Path(directory).rglob("*.jpg")))
    print(f"dlib {dlib.__version__}, {'with' if dlib.DLIB_USE_BLAS else 'without'} BLAS")


def time_retraining(face_count: str) -> None:
    images, start_s = generate_noise_images(int(face_count)), time.perf_counter()
    cv2.face.EigenFaceRecognizer_create(256).train(images, np.arange(len(images)) // 5)
    print(time.perf_counter() - start_s)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
