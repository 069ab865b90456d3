"""Run MediaPipe Face Mesh for benchmarks/faces.py, in an environment of its own.

python face_mediapipe.py stills|video FRAMES.npy RESULTS.npz
"""

import sys
import time

import cv2
import mediapipe
import numpy as np

VERTICES = [468, 473, 61, 291, 46, 55, 285, 300, 7, 154, 381, 263, 4, 60, 305, 0, 17]


def main(kind: str, frames_path: str, results_path: str) -> None:
    frames = np.load(frames_path, mmap_mode="r")
    mesh = mediapipe.solutions.face_mesh.FaceMesh(static_image_mode=kind == "stills", refine_landmarks=True)
    points, seconds = np.full((len(frames), len(VERTICES), 2), np.nan), np.zeros(len(frames))
    for number in [0, *range(len(frames))]:
        rgb = cv2.cvtColor(frames[number], cv2.COLOR_GRAY2RGB if frames.ndim == 3 else cv2.COLOR_BGR2RGB)
        start = time.process_time()
        faces = mesh.process(rgb).multi_face_landmarks
        seconds[number] = time.process_time() - start
        if faces:
            marks = [faces[0].landmark[vertex] for vertex in VERTICES]
            points[number] = np.array([(mark.x, mark.y) for mark in marks]) * rgb.shape[1::-1] - 0.5
    np.savez(results_path, points=points, seconds=seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
