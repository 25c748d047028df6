import io
import itertools
import tarfile
import zipfile

import pytest

from recrash.model.config import Config, Targets
from recrash.model.errors import BadInput
from recrash.model.export import BundledFile
from recrash.spec import bundle
from recrash.spec.targets import load_repros


def tar_with(path, name, kind=tarfile.REGTYPE, link=""):
    with tarfile.open(path, "w:gz") as tar:
        member = tarfile.TarInfo(name)
        member.type, member.linkname, member.size = kind, link, int(kind == tarfile.REGTYPE)
        tar.addfile(member, io.BytesIO(b"x"))
    return path


def assert_refused(archive, tmp_path, said):
    with pytest.raises(BadInput, match=said):
        bundle.unpack(archive, tmp_path / "a" / "store")
    written = {path.name for path in tmp_path.rglob("*") if not path.is_dir()}
    assert written == {archive.name, ".gitignore"}


@pytest.mark.parametrize("name", ["../../../escaped", "inside/../../../escaped", "{}/escaped"])
@pytest.mark.parametrize("suffix", [".tar.gz", ".zip"])
def test_a_name_that_leads_out_is_refused(tmp_path, name, suffix):
    archive, name = tmp_path / f"b{suffix}", name.format(tmp_path)
    if suffix == ".zip":
        with zipfile.ZipFile(archive, "w") as zipped:
            zipped.writestr(zipfile.ZipInfo(name), "x")
    else:
        tar_with(archive, name)
    assert_refused(archive, tmp_path, "outside its folder")


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])
def test_links_and_devices_are_refused(tmp_path, kind):
    archive = tar_with(tmp_path / "b.tar.gz", "way", kind, str(tmp_path))
    assert_refused(archive, tmp_path, "a link or a device")


def test_one_too_large_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(bundle, "MOST_BYTES", 0)
    assert_refused(tar_with(tmp_path / "b.tar.gz", "large"), tmp_path, "holds more than")


@pytest.mark.parametrize("name", ["b.tar.gz", "b.zip"])
def test_a_damaged_one_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"not an archive")
    assert_refused(tmp_path / name, tmp_path, "is damaged")


@pytest.mark.parametrize("names", [[""], ["."], ["a", "a/b"], ["a/b", "a"], ["long" * 99]])
def test_names_that_cannot_be_files_are_damage(tmp_path, names):
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as zipped:
        for name in names:
            with zipped.open(zipfile.ZipInfo(name), "w") as member:
                member.write(b"x")
    assert_refused(tmp_path / "b.zip", tmp_path, "is damaged")


@pytest.mark.parametrize("name", ["b.tar.gz", "b.zip"])
def test_any_one_wrong_byte_is_harmless_or_named(tmp_path, name):
    archive, files = tmp_path / name, {"repro.yaml": BundledFile(b"code: pass")}
    archive.write_bytes(bundle.pack(archive.suffix, "bug", files))
    sound, refused = archive.read_bytes(), 0
    for at, byte in itertools.product(range(len(sound)), (b"\0", b"\x0e")):
        archive.write_bytes(sound[:at] + byte + sound[at + 1 :])
        try:
            bundle.unpack(archive, tmp_path / "store")
        except BadInput:
            refused += 1
    assert refused > 20


def test_yaml_among_the_packages_of_a_bundle_is_no_repro(tmp_path, write):
    for name in ("report.md", "run.sh", "packages/mine/mkdocs.yml"):
        write(name, "site: mine")
    write("repro.yaml", "code: pass")
    assert len(load_repros(Targets((str(tmp_path),)), Config())) == 1
