"""No secret is stored or leaves, and hiding changes no name, identity or program."""

import sqlite3
import sys
import tarfile
import zlib
from contextlib import closing

import pytest

from recrash.model.redactor import Redactor
from recrash.model.secrets import is_secret
from recrash.supervise.observe.output import HEAD_BYTES, Output

JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0In0.c2lnbmF0dXJlMTIz"
SECRETS = [
    ("--api-token={}", "lettersonlyhere"),
    ("tool --api-token {} --fast", "90817263"),
    ('password = "{}"', "correct horse"),
    ("--password '{}'", "correct horse"),
    ('{{"client_secret": "{}"}}', "sesame"),
    ("Authorization: Bearer {}", "opaquetoken"),
    ('headers = {{"Authorization": "Basic {}"}}', "dXNlcjpwYXNz"),
    ("GET https://example.com/v1?q=cats&api_key={}&page=2", "abcdefghijkl"),
    ('connect("host=db password={} dbname=shop")', "swordfish"),
    ("Server=db;Uid=me;Pwd={};", "swordfish"),
    ("postgres://me:{}@db/shop", "p@ss:word"),
    ("got {} back", JWT),
    ("db:\n  password: {}\n", "swordfish"),
    ("posting to https://hooks.slack.com/services/{}", "T000/B000/abcdefghijkl"),
    ('os.environ.setdefault("API_KEY", "{}")', "abc123def456"),
]
HARMLESS_CODE = [
    "connect(user=user, password=password)",
    "client = Client(api_key=key, token=args.token)",
    "password = getpass.getpass('Password: ')",
    "def login(password: str, secret: bytes = None): ...",
    'columns = ["username", "password", "email"]',
    'pad_token = "<pad>"; token = "hello"; key = "name"; sort_key = "created_at"',
    'url = f"postgres://{user}:{password}@{host}"',
    'headers = {"Authorization": f"Bearer {token}"}',
    'parser.add_argument("--api-key", "-k", help="where the key goes")',
    'run("tool --password $PASSWORD --max-tokens 4096")',
    'model = "sk-learn-style-estimator-with-a-long-name-v2"',
    "from huggingface_hub import hf_hub_download_with_retries_v2",
    "if password == 'something': pass",
]


def everything_in(folder):
    texts = []
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        texts.append(path.read_bytes())
        if path.name == "recrash.db":
            with closing(sqlite3.connect(path)) as connection:
                texts += (
                    zlib.decompress(d) for (d,) in connection.execute("SELECT data FROM blobs")
                )
        elif path.name.endswith(".tar.gz"):
            with tarfile.open(path) as archive:
                texts += (archive.extractfile(member).read() for member in archive)
    return b"\n".join(texts).decode(errors="replace")


@pytest.mark.parametrize(("form", "secret"), SECRETS)
def test_a_secret_is_hidden_by_where_it_stands(form, secret):
    assert Redactor().hide(form.format(secret)) == form.format("[hidden]")


@pytest.mark.parametrize("code", HARMLESS_CODE)
def test_code_that_only_speaks_of_secrets_stays_as_it_is(code):
    assert Redactor().hide_code(code) == code


def test_which_variables_are_secret():
    always = "GITHUB_TOKEN AWS_SECRET_ACCESS_KEY PGPASSWORD WANDB_API_KEY MYSQL_PWD npm_authToken"
    never = "TOKENIZERS_PARALLELISM PWD OLDPWD SSH_AUTH_SOCK KEYBOARD MAX_TOKENS PATH KEY_FILE"
    assert all(is_secret(name, "swordfish") for name in always.split())
    assert not any(is_secret(name, "x7Kq2pLm9Zr4") for name in never.split())
    for name in ("SORT_KEY", "AUTH_MODE", "TF_VAR_region", "PAD_TOKEN"):
        assert not any(is_secret(name, value) for value in ("date", "basic", "us-east-1", "<pad>"))
        assert is_secret(name, "x7Kq2pLm9Zr4")


def test_none_reaches_the_store_a_report_or_a_bundle(recrash, write, tmp_path):
    lines = [form.format(secret) for form, secret in SECRETS[2:]]
    write("lines.txt", "\n".join(lines))
    write("token.txt", "tokenfromafile123\n")
    write("config/.env", "DB_PASSWORD=fromasubfolder9\n")
    write("job.py", """
        import os, sys
        print(open("lines.txt").read(), sys.argv[1].partition("=")[2], os.environ["HOOK"])
        print(os.path.exists("token.txt") and open("token.txt").read())
        print(os.path.exists("config/.env") and open("config/.env").read().split("=")[1])
        raise ValueError("no")
    """)  # fmt: skip
    write("recrash.yaml", "{notify: ['${HOOK}'], env: {SLACK: 'json://localhost:1/privatepath'}}")
    env = {"TF_VAR_admin": "terraformvalue", "HOOK": "json://localhost:1/privatepath"}
    command = (sys.executable, "job.py", "--api-token=lettersonlyhere", "--auth-token", "90817263")
    printed = recrash("run", "-n", 1, "--", *command, env=env).stdout + recrash("show", 1).stdout
    printed += recrash("export", "-o", tmp_path / "results/bug", env=env).stdout
    printed += recrash("report", "--format", "html").stdout
    seen = printed + everything_in(tmp_path / "results")
    assert "ValueError" in seen and "lines.txt" in seen
    others = ("tokenfromafile", "fromasubfolder", "terraformvalue", "privatepath")
    assert [s for s in (*(secret for _, secret in SECRETS), *others) if s in seen] == []


@pytest.mark.parametrize(
    "command", ["explain r.yaml", "compare r.yaml r.yaml", "minimize r.yaml -o s.py"]
)
def test_a_failing_setup_prints_none(recrash, write, command):
    write(
        "r.yaml",
        'code: pass\nenv: {DB_PASSWORD: swordfish}\nsetup: echo "$DB_PASSWORD $HF_TOKEN"; false',
    )
    done = recrash(*command.split(), env={"HF_TOKEN": "from-the-shell"})
    assert done.returncode == 3 and done.stderr.endswith("[hidden] [hidden]\n")


def test_cells_keep_their_own_names_and_histories(recrash, write):
    write("r.yaml", """
        code: import os; assert os.environ["SORT_KEY"] != "date"
        env: {AUTH_MODE: basic}
        matrix: {env: {SORT_KEY: [date, name], API_TOKEN: [first-token, other-token]}}
    """)  # fmt: skip
    repros = recrash.json("run", "r.yaml", "-n", 1)["repros"]
    assert [repro["variant"] for repro in repros] == [
        f"SORT_KEY={key}, API_TOKEN=[hidden {number}]"
        for key in ("date", "name")
        for number in (1, 2)
    ]
    assert len(recrash.json("history")["repros"]) == 4
    assert '"date"' in recrash.json("show", 1)["context"]["repro"]["steps"][0]["code"]


def test_a_password_that_is_a_word_of_the_code_changes_nothing(recrash, write, tmp_path):
    write("train.py", "def train(): raise ValueError('cannot train on nothing')\ntrain()\n")
    runs = [
        recrash.json("run", "train.py", "-n", 1, env=env) for env in ({}, {"DB_PASSWORD": "train"})
    ]
    plain, beside = (
        [r["name"], r["signatures"][0]["id"], r["signatures"][0]["title"]]
        for (r,) in (run["repros"] for run in runs)
    )
    assert beside == plain
    assert recrash.json("classify", "--stored")["moves"] == []
    exported = recrash.json("export", env={"DB_PASSWORD": "train"})
    with tarfile.open(tmp_path / exported["bundle"]) as archive:
        (script,) = (member for member in archive if member.name.endswith("train.py"))
        assert archive.extractfile(script).read() == (tmp_path / "train.py").read_bytes()


def test_a_replay_and_a_recipe_run_the_same_program_or_ask_for_the_secret(recrash, write, tmp_path):
    write(
        "job.py",
        "import sys\nassert sys.argv[1] == '--api-' + 'token=' + 'xyz' * 4\n1 / (hash('a') % 2)",
    )
    command = ("--", sys.executable, "job.py", f"--api-token={'xyz' * 4}")
    recrash("explain", "-o", "recipe.yaml", "--budget", "9m", *command)
    assert "xyz" not in (tmp_path / "recipe.yaml").read_text()
    for words in (("run", "recipe.yaml", "-n", 1), ("replay", 1)):
        done = recrash(*words)
        assert (done.returncode, "Set the variable API_TOKEN" in done.stderr) == (2, True)
        done = recrash(*words, env={"API_TOKEN": "xyz" * 4})
        assert done.returncode in (0, 1) and "AssertionError" not in done.stdout + done.stderr


def test_inline_code_with_a_password_is_replayed_from_its_file(recrash, write, tmp_path):
    write("r.yaml", "code: |\n  password = 'two words'\n  print(len(password))")
    recrash("run", "r.yaml", "-n", 1)
    assert "two words" not in everything_in(tmp_path / "results")
    assert recrash("replay", 1).stdout == "9\n"


def test_the_cap_on_output_leaves_no_half_of_one():
    output = Output()
    output.add(b" " * (HEAD_BYTES - 6) + b"secretVALUE" + b" " * 3 + b"SECRETvalue " * 100_001)
    words = output.text().split()
    assert words[0:6:5] == ["[recrash", "here]"] and set(words[6:]) == {"SECRETvalue"}
