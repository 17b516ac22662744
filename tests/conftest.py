import os
import shutil
from pathlib import Path

import pytest

# The first forks hundreds of times, which is quick only in a small process. The others are the longest.
FIRST = ["test_interrupts.py", "test_benchmarks.py", "test_manual.py", "test_cluster.py"]


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: FIRST.index(item.path.name) if item.path.name in FIRST else len(FIRST))


@pytest.fixture(scope="session")
def data():
    """The folder of real speech: `emodb`, `ravdess` and `fsdd`."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("PROTOVOX_TEST_DATA", default)).resolve()
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"No real speech in {folder}; set PROTOVOX_TEST_DATA.")
    return folder


@pytest.fixture(scope="session", autouse=True)
def vector_cache(tmp_path_factory):
    """One cache for the whole run, so that each clip is encoded once and the user's cache is left alone."""
    folder = tmp_path_factory.mktemp("cache")
    if "PYTEST_XDIST_WORKER" in os.environ:  # the workers' folders lie side by side in the run's
        folder = tmp_path_factory.getbasetemp().parent / "cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROTOVOX_CACHE", str(folder))
        yield


@pytest.fixture(scope="session")
def browser():
    """Headless Chromium."""
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("No chromium on PATH.")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--no-first-run", *quiet]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def open_page(browser):
    """Opens an HTML file. The page's `errors` are those of its console, and any use of the network."""
    context = browser.new_context()
    context.set_default_timeout(10_000)

    def open_file(path):
        page = context.new_page()
        page.errors = errors = []
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: request.url.startswith("http") and errors.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_file
    context.close()


@pytest.fixture(scope="session")
def save_audio():
    """A function that writes samples in the format that a path's suffix names, at its usual bit rate."""
    import av
    import soundfile

    def save(path, samples, rate):
        codec = {".m4a": "aac", ".webm": "libopus", ".opus": "libopus"}.get(path.suffix)
        if codec is None:
            return soundfile.write(path, samples, rate)
        planes = samples.reshape(len(samples), -1).T.astype("float32", order="C")
        layout = "mono" if len(planes) == 1 else "stereo"
        frame = av.AudioFrame.from_ndarray(planes, format="fltp", layout=layout)
        frame.sample_rate, frame.pts = rate, 0
        with av.open(str(path), "w") as file:
            track = file.add_stream(codec, rate, layout=layout, bit_rate=48_000 * len(planes))
            return file.mux([*track.encode(frame), *track.encode(None)])

    return save


@pytest.fixture(scope="session")
def save_x_vector_model():
    """A function that saves a tiny speaker model with random weights, as `transformers` does, in a folder."""

    def save(folder, kind="wavlm", normalises=True):
        import torch
        import transformers

        sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
        sizes |= {"conv_dim": [16] * 7, "tdnn_dim": [32] * 5, "xvector_output_dim": 24}
        config = transformers.AutoConfig.for_model(
            kind, use_weighted_layer_sum=True, initializer_range=0.3, conv_bias=True, **sizes
        )
        with torch.random.fork_rng():
            torch.manual_seed(0)
            transformers.AutoModelForAudioXVector.from_config(config).save_pretrained(folder)
        transformers.Wav2Vec2FeatureExtractor(do_normalize=normalises).save_pretrained(folder)
        return str(folder)

    return save
