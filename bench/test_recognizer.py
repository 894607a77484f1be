import functools

from fastrec import HoughForestDetector, ObjectRecognizer
from fastrec.datasets import make_scenes

NAME = "Recognizer"


@functools.cache
def scenes(seed):
    return make_scenes(24, random_state=seed)


def test_threads_on_a_batch(bench):
    train = scenes(0)
    recognizer = ObjectRecognizer(HoughForestDetector(n_jobs=2))
    recognizer.fit(train.images, train.boxes, train.labels, train.landmarks)

    def predict(n_jobs):
        recognizer.detector_.set_params(n_jobs=n_jobs)
        return recognizer.predict(scenes(1).images)

    assert sum(map(len, predict(2))) >= 0.9 * sum(map(len, scenes(1).boxes))
    bench.threads(NAME, "24 images", predict, 1.3, 1.7)
