"""What `--tx` and `[hosts.NAME]` mean, and what they refuse."""

from types import SimpleNamespace

import pytest

from recqual.core.config.configuration import configure
from recqual.core.errors import InputError
from recqual.fixtures.remote import transfer
from recqual.fixtures.remote.targets import (
    names_other_machines,
    targets_of,
    with_repeats_to_compare,
)


def typed(*tx, dist="each", numprocesses=None):
    option = SimpleNamespace(tx=list(tx), dist=dist, numprocesses=numprocesses)
    return SimpleNamespace(option=option, known_args_namespace=option)


def test_local_workers_are_left_to_xdist():
    assert not names_other_machines(typed("popen", "2*popen//python=python3"))
    assert names_other_machines(typed("popen", "ssh=popen"))


def test_a_host_is_named_by_its_tx(tmp_path):
    config = typed("ssh=-p 22 ci@arm", "ssh=arm//id=again//chdir=there", "popen")
    found = targets_of(config, configure(tmp_path, {}))
    assert [(each.name, each.folder) for each in found] == [
        ("arm", "recqual-work/arm"),
        ("again", "there"),
        ("local", "recqual-work/local"),
    ]


def test_a_variable_can_hold_a_url(tmp_path):
    config = typed("ssh=arm//env:DOCKER_HOST=unix:///run/d.sock//env:P=http://p:1//id=a")
    (found,) = targets_of(config, configure(tmp_path, {}))
    assert (found.name, found.env) == (
        "a",
        {"DOCKER_HOST": "unix:///run/d.sock", "P": "http://p:1"},
    )


@pytest.mark.parametrize(
    ("config", "options", "said"),
    [
        (typed("ssh=arm", dist="no"), {}, "needs --dist each"),
        (typed("ssh=arm", numprocesses=2), {}, "Drop -n"),
        (typed("ssh=a@arm", "ssh=b@arm"), {}, "two hosts are called arm"),
        (typed("2*ssh=arm"), {}, "write ssh=HOST"),
        (typed("ssh="), {}, "write ssh=HOST"),
        (typed("ssh=arm//id=../up"), {}, "cannot name a folder"),
        (typed("ssh=arm"), {"resume": "."}, "--resume cannot go with"),
        (typed("ssh=arm"), {"prepare_only": True}, "--prepare-only cannot go with"),
        (typed("ssh=arm"), {"host_name": "x"}, "//id=NAME"),
    ],
)
def test_what_cannot_be_done_on_several_hosts_is_refused(tmp_path, config, options, said):
    with pytest.raises(InputError, match=said):
        targets_of(config, configure(tmp_path, options))


def test_hosts_at_one_load_get_repeats_enough_for_an_interval(tmp_path):
    def repeat(hosts, **options):
        return with_repeats_to_compare(configure(tmp_path, options), hosts).settings.repeat

    assert [repeat(2, qps="9"), repeat(2, qps="9", repeat=2)] == [5, 2]
    assert [repeat(2), repeat(1, qps="9")] == [None, None]


def test_a_hosts_table_wins_over_the_file_and_an_option_over_both(tmp_path):
    (tmp_path / "recqual.toml").write_text(
        '[modes.m]\ncpus = "0"\nflags = ["-a"]\n'
        '[hosts.arm]\nlock_dir = "own"\nclient_cpus = "5"\nmodes.m.cpus = "1"\n'
    )
    there = configure(tmp_path, {"client_cpus": "6"}, as_host="arm").settings
    assert (there.modes["m"].cpus, there.modes["m"].flags) == ("1", ["-a"])
    assert (there.lock_dir, there.client_cpus, there.host_name) == (tmp_path / "own", "6", "arm")
    assert configure(tmp_path, {}, as_host="x86").settings.modes["m"].cpus == "0"


def test_a_host_cannot_have_a_load_of_its_own(tmp_path):
    (tmp_path / "recqual.toml").write_text("[hosts.arm]\nbatch = 5\n")
    with pytest.raises(InputError, match=r"hosts\.arm\.batch: unknown key"):
        configure(tmp_path, {})


def test_a_large_file_arrives_whole_or_not_at_all(tmp_path):
    sent, arrived = tmp_path / "sent", tmp_path / "there/deep/file"
    sent.write_bytes(bytes(range(256)) * 10_000)
    *pieces, last = transfer.messages("deep/file", sent)
    for piece in pieces:
        transfer.receive(tmp_path / "there", piece)
    assert len(pieces) > 1
    assert not arrived.exists()
    transfer.receive(tmp_path / "there", last)
    assert arrived.read_bytes() == sent.read_bytes()
    assert transfer.stamp(arrived) == transfer.stamp(sent)
    with pytest.raises(ValueError, match="is outside"):
        transfer.receive(tmp_path / "there", next(transfer.messages("../up", sent)))
