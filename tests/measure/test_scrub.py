from pathlib import Path

import pytest

from crux_contracts.measure.scrub import Scrubber, installation_places

PLACES = {Path("/app"): ".", Path("/data/models"): "{models}", Path("/data/models/q8.gguf"): "{model}"}
ENVIRON = {"HOME": "/srv/ada", "HF_TOKEN": "s3cr3t-value", "MAX_TOKEN": "4096", "TOKENIZERS_MODE": "parallel"}


@pytest.mark.parametrize(
    ("printed", "stored"),
    [
        ("loading /data/models/q8.gguf from /data/models.", "loading {model} from {models}."),
        ("\x1b[1m/app/crux.yaml file:///app/x", "\x1b[1m./crux.yaml file://./x"),
        ('{"log": "a\\n/srv/ada/x"}', '{"log": "a\\n~/x"}'),
        ("/application /usr/app", "/application /usr/app"),
        ("panic at /home/builder/.cargo/lib.rs", "panic at ~/.cargo/lib.rs"),
        ("token=s3cr3t-value, 4096 in parallel", "token={secret}, 4096 in parallel"),
        ("http://ada:pw@localhost/ Bearer abcdef123456", "http://{secret}@localhost/ Bearer {secret}"),
        ("half a pair \ud83d", "half a pair ?"),
    ],
)
def test_output(printed, stored):
    assert Scrubber(PLACES, ENVIRON).text(printed) == stored


def test_a_reply_loses_only_what_is_surely_ours():
    reply = Scrubber(PLACES, ENVIRON).reply("Try /app/main.py or /home/user, not /srv/ada/x or s3cr3t-value")
    assert reply == "Try /app/main.py or /home/user, not ~/x or {secret}"


def test_an_engine_installed_behind_a_link_is_hidden_by_either_name(tmp_path):
    (tmp_path / "real/bin").mkdir(parents=True)
    (tmp_path / "link").symlink_to("real")
    environ = {"CRUX_X_BIN": str(tmp_path / "link/bin"), "PATH": "/usr/bin::/bin"}
    scrubber = Scrubber(installation_places([tmp_path / "real/bin/x"], Path("/app"), environ), environ)
    printed = f"{tmp_path}/link/bin/x {tmp_path}/real/lib/x.so /usr/bin/sh"
    assert scrubber.text(printed) == "{prefix}/bin/x {prefix}/lib/x.so /usr/bin/sh"
