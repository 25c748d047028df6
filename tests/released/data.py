import tarfile
from pathlib import Path

HERE = Path(__file__).parent
FORMATS = sorted(HERE.glob("format-*"))


def unpack(path, folder):
    with tarfile.open(path) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
