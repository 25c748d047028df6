"""The user's own index is the one that builds and `releases` both use."""

import datetime
import re

import pytest

from recrash.envs import Release, releases
from recrash.envs.index import _default_of_uv
from recrash.envs.releases import _python_releases
from recrash.envs.settings import may_download_python, user_settings
from recrash.model.errors import BadInput, CannotRun
from wheels import make_wheel

CLOSED = "http://127.0.0.1:9/simple"


@pytest.fixture
def unconfigured(monkeypatch, tmp_path):
    for name in ("UV_DEFAULT_INDEX", "UV_NO_CONFIG"):
        monkeypatch.delenv(name)
    for name in ("XDG_CONFIG_HOME", "XDG_CONFIG_DIRS"):
        monkeypatch.setenv(name, str(tmp_path / "config"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pip.conf", "[global]\nindex-url = {}\nfind-links = /no/such/folder"),
        ("uv.toml", '[[index]]\nurl = "{}"\ndefault = true'),
        ("pyproject.toml", '[tool.uv.pip]\nindex-url = "{}"'),
        ("config/uv/uv.toml", 'index-url = "{}"'),
    ],
)
def test_an_index_in_a_file(environment, index, unconfigured, write, monkeypatch, name, text):
    file = write(name, text.format(index.address))
    if name == "pip.conf":
        monkeypatch.setenv("PIP_CONFIG_FILE", str(file))
    assert user_settings().sources.default_index == index.address
    assert environment(packages=("sprocket",)).packages == {"sprocket": "1.2"}
    assert releases("sprocket")[-1].version == "1.2"
    assert index.downloading.is_set()


@pytest.mark.parametrize(
    "own",
    [
        'override-dependencies = ["gadget==1.0"]\nconstraint-dependencies = ["sprocket<1.1"]',
        'required-version = "==0.5.0"\nresolution = "lowest"',
        'pip = {target = "elsewhere", no-deps = true}',
    ],
)
@pytest.mark.parametrize("name", ["uv.toml", "pyproject.toml"])
def test_a_project_lends_its_index_and_not_its_choice_of_packages(
    environment, index, unconfigured, write, name, own
):
    heading = "[tool.uv]" if name == "pyproject.toml" else ""
    write(name, f'{heading}\n{own}\nindex = [{{url = "{index.address}", default = true}}]')
    assert environment(packages=("gadget==2.0",)).packages == {"gadget": "2.0", "sprocket": "1.2"}


def test_the_index_is_the_current_folders_wherever_the_requirements_are(
    environment, index, unconfigured, write, tmp_path
):
    write("uv.toml", f'index-url = "{index.address}"')
    write("theirs/uv.toml", f'index-url = "{CLOSED}"')
    wheel = make_wheel(tmp_path / "theirs", "local", "1.0", requires=["sprocket"])
    wanted = write("theirs/requirements.txt", f"./{wheel.name}")
    assert environment(requirements=str(wanted)).packages == {"local": "1.0", "sprocket": "1.2"}


@pytest.mark.parametrize("own", ["", 'resolution = "lowest"'])
@pytest.mark.parametrize(
    "source",
    [
        'no-index = true\nfind-links = ["wheels"]',
        'index = [{url = "./wheels", format = "flat", default = true}]',
    ],
)
def test_a_workspaces_member_has_the_folder_of_wheels_that_its_root_names(
    environment, unconfigured, write, tmp_path, monkeypatch, source, own
):
    make_wheel(tmp_path / "wheels", "sprocket", "5.0")
    write("pyproject.toml", f'[tool.uv]\nworkspace.members = ["parts/*"]\n{source}\n{own}')
    member = f'[project]\nname = "a"\nversion = "1"\n[tool.uv]\nindex-url = "{CLOSED}"'
    monkeypatch.chdir(write("parts/a/pyproject.toml", member).parent)
    assert environment(packages=("sprocket",)).packages == {"sprocket": "5.0"}
    assert releases("sprocket") == (Release("5.0", None),)


def test_a_file_can_forbid_downloading_python(unconfigured, write, monkeypatch):
    monkeypatch.delenv("UV_PYTHON_DOWNLOADS")
    assert may_download_python()
    write("config/uv/uv.toml", 'python-downloads = "manual"')
    assert not may_download_python()


def test_with_no_setting_uv_names_the_index(unconfigured):
    assert re.fullmatch(r"https://\S+/simple/?", _default_of_uv(user_settings()))


def test_uvs_index_beats_pips(environment, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", CLOSED)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", CLOSED)
    assert environment(packages=("sprocket",)).packages == {"sprocket": "1.2"}


def test_pips_folder_of_wheels_with_no_index(environment, unconfigured, monkeypatch, tmp_path):
    make_wheel(tmp_path / "wheels", "sprocket", "5.0")
    monkeypatch.setenv("PIP_INDEX_URL", CLOSED)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", "wheels")
    assert environment(packages=("sprocket",)).packages == {"sprocket": "5.0"}
    assert releases("sprocket") == (Release("5.0", None),)


def test_pips_proxy(environment, index, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", CLOSED)
    monkeypatch.setenv("PIP_PROXY", index.address.removesuffix("/simple"))
    assert environment(packages=("sprocket",)).packages == {"sprocket": "1.2"}
    assert len(releases("sprocket")) == 3
    assert index.requests[0] == f"{CLOSED}/sprocket/"


def test_pips_certificates_fill_in_for_uvs(monkeypatch):
    monkeypatch.setenv("PIP_CERT", "/pip.pem")
    monkeypatch.setenv("SSL_CERT_FILE", "/uv.pem")
    assert user_settings().variables["SSL_CERT_FILE"] == "/uv.pem"
    monkeypatch.delenv("SSL_CERT_FILE")
    assert user_settings().variables["SSL_CERT_FILE"] == "/pip.pem"


def test_a_password_is_used_and_never_shown(environment, index, monkeypatch):
    index.login = "me:open sesame"
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.address.replace("://", "://me:open%20sesame@"))
    assert environment(packages=("sprocket",)).packages == {"sprocket": "1.2"}
    assert len(releases("sprocket")) == 3
    index.login = "me:changed"
    for ask in (lambda: environment(packages=("gadget",)), lambda: releases("gadget")):
        with pytest.raises(CannotRun) as refused:
            ask()
        assert "sesame" not in str(refused.value)


def test_releases_are_in_version_order_with_days_that_admit_them(environment, index):
    index.publish("gadget", "1.10", "2021-06-01")
    index.publish("gadget", "2.0rc1", "2020-12-01")
    assert releases("Gadget") == (
        Release("1.0", "2020-01-01"),
        Release("1.10", "2021-06-01"),
        Release("2.0rc1", "2020-12-01", prerelease=True),
        Release("2.0", "2021-01-01"),
    )
    then = environment(packages=("gadget==1.0",), exclude_newer=releases("gadget")[0].date)
    assert then.packages == {"gadget": "1.0", "sprocket": "1.0"}


def test_a_release_that_was_yanked_later_is_taken_on_its_own_day_alone(environment, index):
    index.publish("cog", "1.0", "2019-01-01")
    index.publish("cog", "1.1", "2019-02-01", yanked=True)
    index.publish("cog", "1.2", "2019-03-01")

    def version(requirement, day):
        return environment(packages=(requirement,), exclude_newer=day).packages["cog"]

    assert (version("cog", "2019-02-10"), version("cog", "2019-03-10")) == ("1.1", "1.2")
    assert version("cog<1.1", "2019-02-10") == "1.0"


def test_releases_from_an_index_of_plain_pages(write, monkeypatch):
    links = '<a href="../a/my_kit-1.0.tar.gz#sha256=0">x</a><a href="junk.exe">junk</a>'
    page = write("pages/my-kit/index.html", links)
    monkeypatch.setenv("UV_DEFAULT_INDEX", page.parent.parent.as_uri())
    assert releases("my_kit") == (Release("1.0", None),)


@pytest.mark.parametrize("name", ["unheard-of", "gadget==1.0", "../x"])
def test_releases_of_no_package(name):
    with pytest.raises(BadInput):
        releases(name)


def test_pythons_releases_follow_the_calendar():
    versions = [release.version for release in _python_releases(datetime.date(2023, 11, 1))]
    assert versions == ["3.7", "3.8", "3.9", "3.10", "3.11", "3.12"]
    assert _python_releases(datetime.date(2023, 9, 1))[-1].version == "3.11"
    assert releases("python")[:6] == tuple(Release(version, None) for version in versions)
