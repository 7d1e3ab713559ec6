"""The three benchmark tasks of the VI-REM paper, on the data in benchmarks.zip."""

import csv
import zipfile
from dataclasses import dataclass
from functools import cache

import numpy as np
from recordings import get_recording_path
from scipy.ndimage import rotate
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

EVENT_COUNT = 100


@dataclass(frozen=True)
class Task:
    X: np.ndarray
    y: np.ndarray
    tests: dict[str, np.ndarray]
    """The same test rows under each of the paper's conditions."""
    y_test: np.ndarray


def draw_digits_task(run: int) -> Task:
    """100 images of one digit against all of the other nine. The test is balanced."""
    rng, digit = np.random.default_rng(run), run % 10
    (images, labels), (test_images, test_labels) = _load_mnist("train"), _load_mnist("t10k")
    events = rng.choice(np.flatnonzero(labels == digit), EVENT_COUNT, replace=False)
    train = np.append(events, np.flatnonzero(labels != digit))
    events = np.flatnonzero(test_labels == digit)
    others = rng.choice(np.flatnonzero(test_labels != digit), len(events), replace=False)
    test = np.append(events, others)
    rotated = [
        rotate(image, rng.uniform(-60, 60), reshape=False, order=1) for image in test_images[test]
    ]
    return Task(
        images[train].reshape(len(train), -1),
        labels[train] == digit,
        {
            "Original": test_images[test].reshape(len(test), -1),
            "Rotation": np.reshape(rotated, (len(test), -1)),
        },
        test_labels[test] == digit,
    )


def draw_news_task(run: int) -> Task:
    """100 articles on one other topic against 1,400 on sport, tested on 500 of each.

    The paper has 30,000 on sport, and fastText vectors. These are 300 components of TF-IDF,
    learnt without labels from every article outside the test.
    """
    rng = np.random.default_rng(run)
    rows = list(csv.reader(_read_member("ag-news/test.csv").decode().splitlines()))
    topics = np.array([row[0] for row in rows])
    texts = np.array([" ".join(row[1:]).replace("\\", " ") for row in rows], object)
    sport, other = (
        rng.permutation(np.flatnonzero(topics == topic)) for topic in ("2", "134"[run % 3])
    )
    test = np.append(sport[:500], other[:500])
    train = np.append(sport[500:], other[500 : 500 + EVENT_COUNT])
    embedding = make_pipeline(
        TfidfVectorizer(sublinear_tf=True, min_df=2, stop_words="english"),
        TruncatedSVD(300, random_state=run),
        Normalizer(),
    ).fit(np.delete(texts, test))
    pairs = zip(texts[sport[:500]], texts[other[:500]], strict=True)
    mixed = np.array([_exchange_words(*pair, rng) for pair in pairs], object).T.ravel()
    return Task(
        embedding.transform(texts[train]),
        topics[train] != "2",
        {"Original": embedding.transform(texts[test]), "Mixture": embedding.transform(mixed)},
        topics[test] != "2",
    )


def draw_fraud_task(run: int) -> Task:
    """Half of 492 frauds and 5,000 other payments, where the paper has 284,000 others."""
    rng = np.random.default_rng(run)
    table = np.loadtxt(
        _read_member("fraud/creditcard_small.csv").splitlines(), delimiter=",", skiprows=1
    )
    X, y = table[:, 1:29], table[:, -1] > 0
    X, test, y, y_test = train_test_split(X, y, test_size=0.5, stratify=y, random_state=run)
    noisy = {f"Noisy {std}": rng.normal(test, std) for std in (1, 2)}
    return Task(X, y, {"Original": test, **noisy}, y_test)


def _exchange_words(first: str, second: str, rng: np.random.Generator) -> list[str]:
    """Swap a fifth of the words of two articles."""
    first_words, second_words = (list(rng.permutation(text.split())) for text in (first, second))
    swap_count = round(0.2 * (len(first_words) + len(second_words)) / 2)
    return [
        " ".join(first_words[swap_count:] + second_words[:swap_count]),
        " ".join(second_words[swap_count:] + first_words[:swap_count]),
    ]


@cache
def _load_mnist(part: str) -> tuple[np.ndarray, np.ndarray]:
    images = np.frombuffer(_read_member(f"mnist/{part}-images-idx3-ubyte"), np.uint8, offset=16)
    labels = np.frombuffer(_read_member(f"mnist/{part}-labels-idx1-ubyte"), np.uint8, offset=8)
    return images.reshape(-1, 28, 28) / np.float32(255), labels


def _read_member(name: str) -> bytes:
    with zipfile.ZipFile(get_recording_path("benchmarks.zip")) as archive:
        return archive.read(name)
