"""The peers, behind the interfaces that mien's protocols take. Their weights are never shipped."""

import threading

import cv2
import numpy as np
import onnxruntime

from mien import Face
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
    network = session(yunet_file(data), threads)
    padded = np.pad(pixels, [(0, -side % 32) for side in pixels.shape[:2]] + [(0, 0)])
    feed = {
        "input": np.ascontiguousarray(padded[None, ..., ::-1].transpose(0, 3, 1, 2), np.float32)
    }
    return lambda: network.run(None, feed)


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
