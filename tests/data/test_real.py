"""The real data sets' readers and downloads, on small files in the official formats and a loopback server."""

import gzip
import hashlib
import http.server
import io
import os
import struct
import tarfile
import threading
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import lanes
from lanes import LanesError
from lanes.data.dataset import Sampling
from lanes.data.sets import real
from lanes.data.sets.folder import Download
from lanes.tables.unpack import unpacked

SETS = {entry.name: entry for entry in real.SETS}
SQUARES = Path(__file__).parents[1] / "fixtures" / "squares.Z"  # written by `compress -b10`


def pixels(labels, size):
    """Every image tells its label, and its pixels their order."""
    return ((labels[:, None] * 20 + np.arange(size)) % 256).astype(np.uint8)


def idx_files(train=50, test=20):
    files = []
    for count in (train, test):
        labels = np.arange(count) % 10
        files.append(struct.pack(">4I", 2051, count, 28, 28) + pixels(labels, 784).tobytes())
        files.append(struct.pack(">2I", 2049, count) + labels.astype(np.uint8).tobytes())
    return dict(zip(SETS["mnist"].members, files, strict=True))


def cifar_files():
    labels = np.arange(10)
    batch = np.column_stack([labels, pixels(labels, 3072)]).astype(np.uint8).tobytes()
    return dict.fromkeys(SETS["cifar10"].members, batch)


def isolet_files():
    rows = "".join(f"{-label / 32}, " * 617 + f"{label}.\n" for label in range(1, 27))
    return dict.fromkeys(("isolet1+2+3+4.data", "isolet5.data"), rows.encode())


def tar(files):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"cifar-10-batches-bin/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return file.getvalue()


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def gz(content):
    return gzip.compress(content, mtime=0)


IDX, CIFAR, ISOLET = idx_files(), cifar_files(), isolet_files()
IDX_GZ = {f"{name}.gz": gz(content) for name, content in IDX.items()}
CIFAR_TGZ = {"cifar-10-binary.tar.gz": gz(tar(CIFAR))}
ISOLET_ZIP = {"isolet.zip": zipped(ISOLET)}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LANES_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("LANES_OFFLINE", "1")
    return tmp_path


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def test_digits():
    data = lanes.load_data("digits")
    x, y = (np.concatenate(part) for part in zip(*data.splits.values(), strict=True))
    assert np.bincount(y).tolist() == [178, 182, 177, 183, 181, 182, 181, 179, 174, 180]  # UCI's description
    assert (x.shape, x.max(), data.scaled["train"].x.max(), data.notes) == ((1797, 64), 16, 1, ())
    means = np.stack([data.train.x[data.train.y == digit].mean(0) for digit in range(10)])
    assert np.mean(((data.test.x[:, None] - means) ** 2).sum(2).argmin(1) == data.test.y) > 0.85


@pytest.mark.parametrize(
    ("name", "files", "sizes"),
    [
        ("mnist", IDX, [40, 10, 20]),
        ("mnist", IDX_GZ, [40, 10, 20]),
        ("mnist", {f"{name}.gz": content for name, content in IDX.items()}, [40, 10, 20]),
        ("mnist", {"archive.zip": zipped(IDX_GZ)}, [40, 10, 20]),
        ("fashion-mnist", {f"raw/{n.replace('-idx', '.idx')}": c for n, c in IDX.items()}, [40, 10, 20]),
        ("cifar10", CIFAR_TGZ, [40, 10, 10]),
        ("cifar10", {"cifar-10-binary.tar": tar(CIFAR)}, [40, 10, 10]),
        (
            "cifar10",
            {f"cifar-10-batches-bin/{name}": content for name, content in CIFAR.items()},
            [40, 10, 10],
        ),
    ],
)
def test_images_as_people_have_them(folder, name, files, sizes):
    put(folder / name, files)
    data = lanes.load_data(name)
    assert [len(split.y) for split in data.splits.values()] == sizes
    for split, (x, y) in data.splits.items():
        assert np.array_equal(np.rint(x * 255), pixels(y, np.prod(data.image_shape)))
        assert data.scaled[split].x is x  # no second copy


@pytest.mark.parametrize("files", [ISOLET, ISOLET_ZIP])
def test_isolet_is_pooled(folder, files):
    put(folder / "isolet", files)
    data = lanes.load_data("isolet")
    assert [split.x.shape for split in data.splits.values()] == [(36, 617), (8, 617), (8, 617)]
    assert np.array_equal(data.train.x[:, -1], -(data.train.y + 1) / 32)
    assert data.schema.classes[25] == "Z"


@pytest.mark.parametrize(
    ("name", "pool", "test", "sizes", "batch_size", "lr"),
    [
        ("mnist", 60_000, 10_000, [48_000, 12_000, 10_000], 64, 1e-4),
        ("fashion-mnist", 60_000, 10_000, [48_000, 12_000, 10_000], 64, 1e-4),
        ("isolet", 7797, 0, [5457, 1170, 1170], 16, 1e-4),
        ("cifar10", 50_000, 10_000, [40_000, 10_000, 10_000], 16, 1e-5),
    ],
)
def test_the_papers_splits_and_protocol(name, pool, test, sizes, batch_size, lr):
    def numbered(start, count):
        return real.Split(np.arange(start, start + count)[:, None], np.zeros(count, int))

    entry = replace(SETS[name], read=lambda _: ([numbered(0, pool)], numbered(pool, test) if test else None))
    data = entry.load(Sampling())
    assert [len(split.y) for split in data.splits.values()] == sizes
    assert len(np.unique(np.concatenate([split.x for split in data.splits.values()]))) == pool + test
    assert data.test.x.min() == pool or not test
    assert data.protocol == real.Protocol((lr,), batch_size, 150, 20, True)
    assert not data.notes
    few = entry.load(Sampling(samples=700))
    assert sum(len(split.y) for split in few.splits.values()) == pytest.approx(700, abs=1)


def test_an_incomplete_set_says_so(folder, caplog):
    put(folder / "isolet", {"isolet5.data": ISOLET["isolet5.data"]})
    (note,) = lanes.load_data("isolet").notes
    assert all(part in note for part in ("26 samples", "7,797", "isolet.zip", str(folder / "isolet")))
    assert note in caplog.text


@pytest.mark.parametrize("name", ["mnist", "fashion-mnist", "isolet", "cifar10"])
def test_offline_says_which_file_goes_where(folder, name):
    assert not SETS[name].source.at_hand()
    with pytest.raises(LanesError) as refusal:
        lanes.load_data(name)
    assert all(part in str(refusal.value) for part in (SETS[name].downloads[-1].url, str(folder / name)))


IMAGES, LABELS = list(IDX)[:2]


@pytest.mark.parametrize(
    ("name", "files", "message"),
    [
        ("mnist", IDX | {IMAGES: IDX[IMAGES][:-1]}, f"{IMAGES} is cut off"),
        ("mnist", IDX | {IMAGES: gz(IDX[IMAGES])[:-9]}, f"{IMAGES} is cut off"),
        ("mnist", IDX | {IMAGES: b"<html>Not found</html>"}, "no IDX header"),
        ("mnist", IDX | {LABELS: IDX[LABELS][:-1] + b"\x0a"}, "label of sample 50"),
        ("mnist", IDX | {LABELS: idx_files(49)[LABELS]}, "49 labels for 50 images"),
        ("mnist", IDX | {LABELS: struct.pack(">2I", 2049, 60_000) + bytes(60_000)}, "checksum"),
        ("mnist", idx_files(3, 0), "too few samples"),
        ("cifar10", CIFAR | {"data_batch_3.bin": bytes(5000)}, "data_batch_3.bin is cut off"),
        ("cifar10", {"cifar-10-binary.tar.gz": gz(tar(CIFAR))[:-4]}, "tar.gz is cut off"),
        ("cifar10", {"cifar-10-python.tar.gz": gz(tar({"data_batch_1": b"."}))}, "cifar-10-binary.tar.gz"),
        ("isolet", {"isolet5.data": ISOLET["isolet5.data"][:-30]}, "row 26"),
        ("isolet", {"isolet.zip": zipped(ISOLET)[:-50]}, "isolet.zip cannot be read"),
        ("isolet", {"isolet.zip": zipped({"other": b""})}, "lack isolet1"),
    ],
)
def test_damaged_files_are_named(folder, name, files, message):
    put(folder / name, files)
    with pytest.raises(LanesError, match=message):
        lanes.load_data(name)


def test_unix_compress():
    squares = bytes(i * i % 7 for i in range(30_000)) + bytes(i * i % 61 + 8 for i in range(14_000))
    assert unpacked(SQUARES.read_bytes(), 10**6, "") == squares
    with pytest.raises(LanesError, match=r"more than 0\.01 MB"):
        unpacked(SQUARES.read_bytes(), 10**4, "")


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_any_damage_gives_data_or_a_message(folder, monkeypatch, data):
    forms = [("mnist", IDX), ("mnist", IDX_GZ), ("cifar10", CIFAR_TGZ), ("cifar10", {"a.tar": tar(CIFAR)})]
    forms += [
        ("isolet", ISOLET),
        ("isolet", ISOLET_ZIP),
        ("isolet", {"isolet5.data.Z": SQUARES.read_bytes()}),
    ]
    number = data.draw(st.integers(0, len(forms) - 1))
    name, files = forms[number]
    file = data.draw(st.sampled_from(list(files)))
    start = data.draw(st.integers(-200, 200) | st.integers(0, len(files[file])))
    content = bytearray(files[file])
    content[start : data.draw(st.sampled_from([start, start + 1, start + 4, None]))] = data.draw(
        st.binary(max_size=4)
    )
    monkeypatch.setenv("LANES_DATA_DIR", str(folder / str(number)))
    put(folder / str(number) / name, files | {file: bytes(content)})
    try:
        loaded = SETS[name].load(Sampling())
    except LanesError:
        return
    assert np.isfinite(loaded.train.x).all() and 0 <= loaded.train.y.max() < loaded.schema.outputs


class Mirror(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        content, fault = self.server.files[self.path.rpartition("/")[2]], self.server.fault
        self.send_response(404 if fault == "missing" else 200)
        if fault != "cut off unannounced":
            self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if fault.startswith("cut off"):
            content = content[: len(content) // 2]
        self.wfile.write(bytes(len(content)) if fault == "corrupt" else content)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(monkeypatch):
    with http.server.HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.files, server.asked, server.fault = IDX_GZ | CIFAR_TGZ | ISOLET_ZIP, [], ""
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        monkeypatch.setenv("LANES_DATA_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("LANES_OFFLINE")
        yield server
        server.shutdown()
        thread.join()


def small(name):
    """The data set, with the checksums of this module's files and no official address."""
    contents = {f"{file}.gz": content for file, content in IDX.items()} | CIFAR_TGZ | ISOLET_ZIP
    downloads = tuple(
        Download(f"http://127.0.0.1/{each.file}", f"sha256:{hashlib.sha256(contents[each.file]).hexdigest()}")
        for each in SETS[name].downloads
    )
    return replace(SETS[name], downloads=downloads)


@pytest.mark.parametrize("name", ["mnist", "isolet", "cifar10"])
def test_a_download_happens_once_with_progress(mirror, capsys, name):
    entry = small(name)
    assert entry.load(Sampling()).digest == entry.load(Sampling()).digest
    assert mirror.asked == [f"/{name}/{each.file}" for each in entry.downloads]
    out, err = capsys.readouterr()
    assert not out and "100%" in err


def test_only_the_missing_file_is_downloaded(mirror, folder):
    put(folder / "mnist", {name: content for name, content in IDX.items() if name != LABELS})
    small("mnist").load(Sampling())
    assert mirror.asked == [f"/mnist/{LABELS}.gz"]


@pytest.mark.parametrize("name", ["mnist", "cifar10"])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("cut off", "cut off"),
        ("cut off unannounced", "cut off|checksum"),
        ("corrupt", "checksum"),
        ("missing", "404"),
    ],
)
def test_a_bad_download_leaves_nothing_and_can_be_repeated(mirror, folder, name, fault, message):
    mirror.fault = fault
    with pytest.raises(LanesError, match=f"({message}).*Fetch"):
        small(name).load(Sampling())
    assert not list((folder / name).iterdir())
    mirror.fault = ""
    assert len(small(name).load(Sampling()).train.y) == 40


def test_a_server_that_is_gone(mirror):
    mirror.shutdown()
    mirror.server_close()
    with pytest.raises(LanesError, match=r"cannot be reached.*isolet\.zip into the folder"):
        small("isolet").load(Sampling())


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_download_is_as_readable_as_any_new_file(mirror, folder):
    before = os.umask(0o022)
    try:
        small("mnist").load(Sampling())
    finally:
        os.umask(before)
    assert {path.stat().st_mode & 0o777 for path in (folder / "mnist").iterdir()} == {0o644}
