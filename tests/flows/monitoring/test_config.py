import re

import pytest

from harness.app import ROOT
from ldaad_core.errors import InputError
from ldaad_core.flows.monitoring.config import load_config
from ldaad_core.flows.monitoring.durations import DAY, SECOND
from tests.support.releases.manual import extract_code_blocks

FEED = '[[feed]]\nname = "api"\nprometheus = "http://127.0.0.1:9"\nquery = "up"\n'


def load_text(tmp_path, text, encoding="utf-8"):
    (tmp_path / "watch.toml").write_text(text, encoding)
    return load_config(tmp_path / "watch.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_has_defaults_and_reads_its_token_beside_itself(tmp_path, encoding):
    (tmp_path / "token").write_text("s3cret\r\n")
    text = FEED + 'step = "1m30s"\ntoken_file = "token"\n'
    config = load_text(tmp_path, text.replace("\n", "\r\n"), encoding)
    [feed] = config.feeds
    assert (feed.step, feed.history, feed.effective_retention) == (90 * SECOND, 14 * DAY, 30 * DAY)
    assert feed.read_token() == "s3cret" and "s3cret" not in repr(config)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "feed is missing"),
        (FEED.replace("[[feed]]", "[feed]"), "Start each feed with [[feed]]"),
        (FEED.replace('name = "api"', ""), "feed[0].name is missing"),
        (FEED + FEED, "feed[1].name repeats"),
        (FEED.replace("query", "qeury"), "feed[0].qeury is not a known key. The keys are: delay"),
        (FEED.replace('query = "up"', ""), "feed[0].query is missing"),
        (FEED.replace("http://", ""), "feed[0].prometheus must be a URL"),
        (FEED.replace("//", "//ann:s3cret@"), "feed[0].prometheus has a password"),
        (FEED + "step = 1m", "not valid TOML in the key step"),
        (FEED + "step = 60", "feed[0].step: 60 is not a duration"),
        (FEED + 'step = "0s"', "feed[0].step must be longer"),
        (FEED + 'history = "1h"', "feed[0].history is 1h, but must hold 64 to"),
        (FEED + 'retention = "7d"', "feed[0].retention is below history (14d)"),
        (FEED + "threshold = nan", "feed[0].threshold: Expected `float` > 0"),
        (FEED + 'time_zone = "Berlin"', "feed[0].time_zone must be"),
        (FEED + 'token = "s3cret"', "feed[0].token is not a known key"),
        (FEED + 'token_env = "s3cret"', "feed[0].token_env names an environment variable"),
        (FEED + 'token_file = "s3cret"', "feed[0].token_file cannot be read"),
        (FEED + '[alerts]\nwebhook = "ftp://a/s3cret"', "alerts.webhook must be a URL"),
        (FEED + '[alert]\nwebhook = ""', "alert is not a known key"),
    ],
)
def test_an_error_names_the_key_and_shows_no_secret(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)) as error:
        load_text(tmp_path, text)
    assert "s3cret" not in str(error.value)


def test_the_configs_of_the_manual_load(tmp_path, monkeypatch):
    examples = extract_code_blocks(ROOT / "docs" / "monitoring.md", "toml")
    assert examples
    for example in examples:
        for name in re.findall('token_env = "(.*?)"', example):
            monkeypatch.setenv(name, "token")
        assert load_text(tmp_path, example if "[[feed]]" in example else FEED + example).feeds
