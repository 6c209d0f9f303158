"""The peers, behind the interfaces that mien's protocols take. Their weights are never shipped."""

import threading
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from mien import Face
from mien.faces import box_from_landmarks
from mien.media.images import load

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)


def session(path, threads):
    """A session that, like mien's, lets its threads rest between runs."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def yunet_file(data):
    return str(next((data / "yunet").glob("*.onnx")))


def mobilefacenet_file(data):
    return str(data / "mobilefacenet" / "mobilefacenet.onnx")


def bare_yunet(data, pixels, threads):
    """A call of YuNet's network alone: its input is made beforehand and its output is not
    decoded.
    """
    network, feed = session(yunet_file(data), threads), {"input": yunet_input(pixels)}
    return lambda: network.run(None, feed)


def yunet_input(pixels):
    padded = np.pad(pixels, [(0, -side % 32) for side in pixels.shape[:2]] + [(0, 0)])
    return np.ascontiguousarray(padded[None, ..., ::-1].transpose(0, 3, 1, 2), np.float32)


def under_openvino(path, values):
    """A call of a network under OpenVINO, on one thread and compiled for this shape of input."""
    import openvino

    model = (core := openvino.Core()).read_model(path)
    model.reshape(values.shape)
    compiled = core.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": 1})
    return lambda: compiled(values, share_inputs=True, share_outputs=True)


def bare_mobilefacenet(data, threads):
    """A call of MobileFaceNet's network alone."""
    network = session(mobilefacenet_file(data), threads)
    feed = {"input": np.zeros((1, 3, 112, 112), np.float32)}
    return lambda: network.run(None, feed)


def yunet_finder(data, score):
    """YuNet through OpenCV, as a finder."""
    own = threading.local()

    def find(image):
        if not hasattr(own, "detector"):
            own.detector = cv2.FaceDetectorYN.create(yunet_file(data), "", (320, 320), score)
        picture = load(image)
        own.detector.setInputSize(picture.size)
        rows = own.detector.detect(cv2.cvtColor(np.asarray(picture.pixels), cv2.COLOR_RGB2BGR))[1]
        return [as_face(row) for row in ([] if rows is None else rows)]

    return find


def as_face(row):
    five = row[4:14].reshape(5, 2)
    box = np.concatenate([row[:2], row[:2] + row[2:4]])
    return Face.of(box, np.vstack([five[:3], five[3:].mean(0)]), row[14])


def one_at_a_time(find):
    """A finder, from a peer's function of pixels that threads cannot share."""
    lock = threading.Lock()

    def locked(image):
        pixels = np.ascontiguousarray(load(image).pixels)
        with lock:
            return find(pixels)

    return locked


def dlib_file(name):
    return str(Path(find_spec("face_recognition_models").origin).parent / "models" / f"{name}.dat")


def dlib_finder():
    """dlib as face_recognition calls it: HOG on the doubled picture, then 68 points."""
    import dlib

    detect = dlib.get_frontal_face_detector()
    place = dlib.shape_predictor(dlib_file("shape_predictor_68_face_landmarks"))

    def face(pixels, box, score):
        marks = np.array([(point.x, point.y) for point in place(pixels, box).parts()])
        parts = marks[36:42], marks[42:48], marks[[30]], marks[[48, 54]]
        return Face.of(
            (box.left(), box.top(), box.right(), box.bottom()),
            [part.mean(0) for part in parts],
            score,
        )

    return one_at_a_time(
        lambda pixels: [
            face(pixels, *found) for found in zip(*detect.run(pixels, 1)[:2], strict=True)
        ]
    )


def dlib_vectors(paths):
    """face_recognition's vector of each photo's first face; NaN without one."""
    import dlib

    detect = dlib.get_frontal_face_detector()
    place = dlib.shape_predictor(dlib_file("shape_predictor_5_face_landmarks"))
    network = dlib.face_recognition_model_v1(dlib_file("dlib_face_recognition_resnet_model_v1"))
    vectors = np.full((len(paths), 128), np.nan)
    for vector, path in zip(vectors, paths, strict=True):
        if boxes := detect(pixels := np.array(load(path).pixels), 1):
            vector[:] = network.compute_face_descriptor(pixels, place(pixels, boxes[0]))
    return vectors


def face_mesh_finder():
    """MediaPipe's Face Mesh behind BlazeFace, with the centres of the irises as eyes."""
    from mediapipe.python.solutions.face_mesh import FaceMesh

    mesh = FaceMesh(static_image_mode=True, refine_landmarks=True)

    def find(pixels):
        found = mesh.process(pixels).multi_face_landmarks or []
        marks = [
            [(face.landmark[n].x, face.landmark[n].y) for n in (468, 473, 1, 13)] for face in found
        ]
        every = np.reshape(marks, (-1, 4, 2)) * pixels.shape[1::-1] - 0.5
        return [Face.of(box_from_landmarks(landmarks), landmarks, 1) for landmarks in every]

    return one_at_a_time(find)


CLASSIC = {
    "LBPH": "LBPHFaceRecognizer",
    "Eigenfaces": "EigenFaceRecognizer",
    "Fisherfaces": "FisherFaceRecognizer",
}


def by_classic(name, faces, training):
    """Which test shots one of OpenCV's classic recognisers gets right, on the paper's windows."""
    grey = np.array([cv2.cvtColor(window, cv2.COLOR_RGB2GRAY) for window in faces.windows])
    recogniser = getattr(cv2.face, CLASSIC[name]).create()
    recogniser.train(list(grey[training]), faces.people[training].astype(np.int32))
    return (
        np.array([recogniser.predict(each)[0] for each in grey[~training]])
        == faces.people[~training]
    )
