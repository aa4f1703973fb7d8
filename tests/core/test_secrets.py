"""What is withheld and what stays readable, in settings, in texts and in stored records."""

import hashlib
import json
import os
import shlex
import stat
from urllib.parse import quote

import pytest
from support import records

from recqual.core.config import secrets as module
from recqual.core.config.configuration import configure
from recqual.core.config.secrets import MARK, Secrets
from recqual.core.errors import InputError
from recqual.core.results import entries as e
from recqual.core.results.record import Record, append, withheld
from recqual.core.results.resuming import changed_settings, declared_modes
from recqual.core.results.set_up import differences, differences_between, set_up_of
from recqual.hosts.process import Launch


@pytest.fixture(autouse=True)
def new_key(tmp_path, monkeypatch):
    def use(name):
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / name))
        module._key.cache_clear()

    use("state")
    yield use
    module._key.cache_clear()


def starred(text):
    return MARK.sub("*", text)


def configured(folder, toml, **options):
    (folder / "recqual.toml").write_text(toml)
    return configure(folder, options)


@pytest.mark.parametrize(
    "shape",
    [
        "env PGPASSWORD={} A=1 server",
        "env 'DB_PASS={}' server",
        "docker exec -e API_KEY={} -e A=1 box",
        "server --auth-token={} --port=1",
        "server --password {} --port=1",
        "server --password '{}' --port=1",
        "['--password', '{}', '--port=1']",
        "XLA_FLAGS=--api_key={} --b",
        "-Ddb.password={}",
        "postgres://me:{}@db.invalid:5432/a",
        "redis://:{}@db.invalid",
        "https://{}@git.invalid/a",
        "grpc://a.invalid:1,http://me:{}@b.invalid:2",
        "https://a.invalid/?key={}&b=1",
        "--token_url=https://a.invalid/?access_token={}&b=1",
        "Server=a;Password={};Database=b",
        '{{"password": "{}", "b": 1}}',
        "Authorization: Bearer {}",
        "--tx ssh=arm//env:HF_TOKEN={}//id=a -m serving",
    ],
)
@pytest.mark.parametrize("value", ["1", "made-up-9"])
def test_its_place_gives_a_secret_away(shape, value):
    safe = Secrets().withhold(shape.format(value))
    assert starred(safe) == shape.format("*")
    assert Secrets().withhold(safe) == safe


@pytest.mark.parametrize(
    "token",
    [
        "hf_" + "aB3" * 9,
        "AKIA" + "MADEUP12" * 2,
        "-----BEGIN PRIVATE KEY-----\nab\n-----END X-----",
    ],
)
def test_its_shape_gives_a_secret_away(token):
    assert starred(Secrets().withhold(f"got {token} here")) == "got * here"


@pytest.mark.parametrize(
    "word",
    [
        *("--max_tokens=5", "TOKENIZERS_PARALLELISM=false", "--use_auth=1", "--eos_token_id=2"),
        *("--key_file=pw", "--tls_key=/etc/ssl/a", "API_KEY=keys/a.pem", "PASSWORD="),
        *("--signature_key=serving_default", "--xla_dump_hlo_pass_re=.*", "key=5", "key.dim=4"),
        *("ssh://me@arm.invalid", "http://a.invalid:80/b@c", "hf_transformers_model_large"),
    ],
)
def test_what_only_looks_alike_stays(word):
    name, _, value = word.partition("=")
    flags = [word, name, value] if name.startswith("-") else [word]
    data = {"flags": flags, "env": {name: value}, "command": shlex.join(flags)}
    assert not Secrets(data)
    assert Secrets(data).withhold_in(data) == data


def test_a_feature_or_a_package_may_have_such_a_name():
    data = {"inventory": [{"key": "token"}], "counts": {"key": 3}, "packages": {"g-auth": "2.1"}}
    assert Secrets(data).withhold_in(data) == data


@pytest.mark.parametrize("value", ['it\'s a "made\\up" one', "mädé/up@9", "swordfish"])
def test_a_known_value_is_found_however_it_is_quoted(tmp_path, value):
    secrets = Secrets({"env": {"PASSWORD": value}})
    command = Launch("a", ["a", "-p", value], tmp_path, {"PASSWORD": value}).command
    for text in command, shlex.quote(command), repr(value), json.dumps(value), quote(value, ""):
        safe = secrets.withhold(f"denied: {text}")
        assert MARK.search(safe)
        assert not any(part in safe for part in ("made", "up", "sword"))


def test_a_line_or_the_start_of_a_long_one_is_found():
    token, lines = "Zm9v" * 10, "first-made-up\nsecond-made-up"
    secrets = Secrets({"env": {"TOKEN": token, "SECRET": lines}})
    assert starred(secrets.withhold(f"a {token[:15]}\n  second-made-up")) == "a *\n  *"


@pytest.mark.parametrize("value", ["1", "dnn", "passed", "baseline", "wd_dcn"])
def test_a_short_or_common_secret_garbles_nothing_else(value):
    secrets = Secrets({"env": {"PASSWORD": value}})
    for entry in records.check(), records.comparison(), records.measurement():
        changed = withheld(entry, secrets).model_dump(exclude={"reproduce"})
        assert changed == entry.model_dump(exclude={"reproduce"})
    mode = withheld(records.mode(env={"PASSWORD": value, "THREADS": "1"}), secrets)
    assert (starred(mode.env["PASSWORD"]), mode.env["THREADS"]) == ("*", "1")


@pytest.mark.parametrize(
    "toml",
    [
        'modes.a.env.DB_PASSWORD = "made-up-9"',
        'modes.a.env.DB = "mysql://me:made-up-9@db.invalid"',
        'modes.a.flags = ["--token", "made-up-9"]',
        'modes.a.server = ["sh", "-c", "TOKEN=made-up-9 serve"]',
        'modes.a.vary = { "--auth" = ["other-one", "made-up-9"] }',
        'binaries = { command = ["make"], env = { NPM_AUTH = "made-up-9" } }',
        'binaries.command = ["make", "TOKEN=made-up-9"]',
        'client = "brpc_client --password made-up-9"',
        'hosts.arm.modes.a.env.TOKEN = "made-up-9"',
        'hosts.arm.client = "brpc_client --password=made-up-9"',
    ],
)
def test_each_part_of_the_settings_is_known(tmp_path, toml):
    secrets = Secrets.of(configured(tmp_path, toml))
    assert secrets
    assert starred(secrets.withhold("denied: made-up-9.")) == "denied: *."


def test_an_inherited_one_is_known_but_is_not_the_configurations(tmp_path, monkeypatch):
    monkeypatch.setenv("CI_TOKEN", "made-up-9")
    secrets = Secrets.of(configured(tmp_path, ""))
    assert not secrets
    assert starred(secrets.withhold("denied: made-up-9")) == "denied: *"


def test_a_tunings_values_are_withheld():
    switch = {"key": "--token", "value": 1, "instead_of": "b"}
    data = {
        "winner": {"--token": 1},
        "switches": [switch],
        "candidates": [{"settings": {"PAT": 2}}],
    }
    assert len(MARK.findall(str(Secrets().withhold_in(data)))) == 4


def test_a_mark_confirms_no_guess_without_the_key(tmp_path, new_key):
    first = Secrets().withhold("PASSWORD=1")
    assert first[-8:] not in hashlib.sha256(b"1").hexdigest()
    assert stat.S_IMODE((tmp_path / "state/recqual/marks.key").stat().st_mode) == 0o600
    new_key("other")
    assert Secrets().withhold("PASSWORD=1")[-8:] != first[-8:]
    new_key("state")
    assert Secrets().withhold("PASSWORD=1") == first


def test_without_a_home_the_workspace_keeps_the_key(tmp_path, monkeypatch, new_key):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a file").touch()
    marks = {new_key("a file") or Secrets().withhold("PASSWORD=1") for _ in range(2)}
    assert (len(marks), os.listdir("tmp")) == (1, ["marks.key"])


def old_run(folder, password, stored_format=2):
    command = e.Command(host=records.HOST, purpose="a", command="env 'TOKEN=of the build' make")
    entries = [
        records.started(format=stored_format),
        e.Note(host=records.HOST, text=f"denied {password} and of the build"),
        records.mode(env={"PASSWORD": password}),
        records.mode("same", env={"PASSWORD": password}),
        records.mode("other", env={"PASSWORD": "made-up-0"}),
        command.model_copy(update={"scope": "trial"}),
    ]
    folder.mkdir()
    append(folder, entries)
    return Record.read(folder)


@pytest.mark.parametrize("stored_format", [1, 2])
def test_an_old_record_is_withheld_as_it_is_read(tmp_path, stored_format):
    record = old_run(tmp_path / "a", "made-up-9", stored_format)
    assert "made-up" not in repr(record.whole)
    assert starred(record.all(e.Note)[0].text) == "denied * and *"
    assert record.whole[-1].scope == "trial"
    listed = [differences_between(record, records.HOST, "baseline", m) for m in ("same", "other")]
    assert [[each.name for each in found] for found in listed] == [[], ["$PASSWORD"]]


def test_between_runs_a_change_is_listed_and_another_key_is_only_a_doubt(tmp_path, new_key):
    def listed(name, password):
        after = set_up_of(old_run(tmp_path / name, password), records.HOST)
        found = differences(before, after, [("baseline", "baseline")])
        return [bool(MARK.fullmatch(each.after)) for each in found]

    before = set_up_of(old_run(tmp_path / "a", "made-up-9"), records.HOST)
    assert (listed("b", "made-up-9"), listed("c", "made-up-8")) == ([], [True])
    new_key("other")
    assert listed("d", "made-up-9") == [False]


def test_a_resume_names_a_lost_key(tmp_path, new_key):
    configuration = configured(tmp_path, 'modes.a.env.TOKEN = "made-up-9"', mode="a")
    asked = e.CheckSelection(modes=declared_modes(configuration))
    append(tmp_path, [records.started(workspace=str(tmp_path), settings={}, asked=asked)])
    record = Record.read(tmp_path)
    assert changed_settings(record, configuration) == []
    new_key("other")
    (remark,) = changed_settings(record, configuration)
    assert "marks.key" in remark


def test_a_pasted_mark_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"modes\.a\.flags"):
        configured(tmp_path, Secrets().withhold('modes.a.flags = ["--token=1"]'))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "48151623") for name in ("MINIO_ROOT_PASSWORD", "DBPASS", "SSHPASS", "DB_PW")),
        ("NO_PROXY_PASSWORD", "48151623"),
        ("DB_PASSWORD", "48151623.key"),
        ("DB_DSN", "app:48151623@tcp(db.invalid:3306)/x"),
        ("HTTPS_PROXY", "me:48151623@proxy.invalid:3128"),
        ("CACHE", "redis://48151623@cache.invalid"),
        ("WEIGHTS", "https://a.invalid/b?X-Amz-Signature=48151623"),
    ],
)
def test_variables_as_other_programs_spell_them(name, value):
    assert "48151623" not in str(Secrets().withhold_in({"env": {name: value}}))
