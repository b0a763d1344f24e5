"""Reads and validates the config file. An error names the key, and never shows a URL or a token."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit
from zoneinfo import available_timezones

import msgspec

from ldaad_core.errors import InputError
from ldaad_core.flows.monitoring.durations import (
    DAY,
    MINUTE,
    SECOND,
    Duration,
    format_duration,
)

MIN_HISTORY_STEPS, MAX_HISTORY_STEPS = 64, 2_000_000
DEFAULT_WARM_UP_STEPS = 256
DEFAULT_RETENTION = 30 * DAY
MAX_DEFAULT_DELAY = 15 * SECOND
DEFAULT_APP_URL = "http://localhost:8501"
MAX_CONFIG_BYTES = 2**20
MIN_API_TOKEN_LENGTH = 12


class _Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Credentials(_Table, frozen=True, kw_only=True):
    """Where a token is. With a `username`, it is the password of basic authentication."""

    token_env: str | None = None
    token_file: Path | None = None
    username: str | None = None

    def read_token(self) -> str | None:
        """The current token, or None if neither source is set."""
        if self.token_env is not None:
            key, token = "token_env", os.environ.get(self.token_env, "")
            if not token.strip():
                raise InputError(f"{key} names an environment variable that is not set.")
        elif self.token_file is not None:
            try:
                key, token = "token_file", self.token_file.read_text("utf-8-sig", "replace")
            except OSError as error:
                raise InputError(f"token_file cannot be read: {error.strerror}.") from None
        else:
            return None
        if not re.fullmatch("[ -~]+", token.strip()):
            raise InputError(f"{key} must hold one line of printable ASCII characters.")
        return token.strip()


class FeedConfig(Credentials, frozen=True, kw_only=True):
    """One `[[feed]]` table, as docs/monitoring.md describes it."""

    name: str
    prometheus: str | None = None
    query: str | None = None
    step: Duration = Duration(MINUTE)
    history: Duration = Duration(14 * DAY)
    retention: Duration | None = None
    retrain: Duration = Duration(DAY)
    warm_up: Duration | None = None
    delay: Duration | None = None
    timeout: Duration = Duration(30 * SECOND)
    stale_after: Duration | None = None
    retire_after: Duration = Duration(DAY)
    threshold: Annotated[float, msgspec.Meta(gt=0, lt=1e6)] = 1.0
    time_zone: str = "UTC"
    max_series: Annotated[int, msgspec.Meta(ge=1)] = 2000

    @property
    def effective_retention(self) -> int:
        return self.retention or max(DEFAULT_RETENTION, self.history)

    @property
    def effective_delay(self) -> int:
        return min(self.step, MAX_DEFAULT_DELAY) if self.delay is None else self.delay

    @property
    def min_training_row_count(self) -> int:
        default = min(DEFAULT_WARM_UP_STEPS, self.history // self.step // 2)
        return max(MIN_HISTORY_STEPS, self.warm_up // self.step if self.warm_up else default)


class AlertsConfig(_Table, frozen=True, kw_only=True):
    alertmanager: str | None = None
    webhook: str | None = None
    alertmanager_auth: Credentials = Credentials()
    webhook_auth: Credentials = Credentials()
    app_url: str | None = None
    min_duration: Duration = Duration(MINUTE)

    @property
    def destinations(self) -> dict[str, tuple[str, Credentials]]:
        """The URL and the credentials of each configured destination, by its key."""
        candidates = {
            "alertmanager": (self.alertmanager, self.alertmanager_auth),
            "webhook": (self.webhook, self.webhook_auth),
        }
        return {name: (url, auth) for name, (url, auth) in candidates.items() if url}

    def build_link(self, event_id: str) -> str:
        app_url = self.app_url or os.environ.get("LDAAD_URL") or DEFAULT_APP_URL
        return f"{app_url.rstrip('/')}/inbox?event={event_id}"


class ApiConfig(Credentials, frozen=True, kw_only=True):
    max_post_bytes: Annotated[int, msgspec.Meta(ge=1)] = 2**22
    max_posts_per_minute: Annotated[int, msgspec.Meta(ge=1)] = 1200

    def read_token(self) -> str | None:
        token = super().read_token()
        if token and len(token) < MIN_API_TOKEN_LENGTH:
            key = "token_env" if self.token_env else "token_file"
            raise InputError(f"{key} needs a token of at least {MIN_API_TOKEN_LENGTH} characters.")
        return token


class WatchConfig(_Table, frozen=True, kw_only=True):
    """`api` has the token that clients of the app's HTTP routes must present."""

    feeds: list[FeedConfig] = msgspec.field(name="feed", default_factory=list)
    alerts: AlertsConfig = AlertsConfig()
    api: ApiConfig = ApiConfig()


def load_config(path: Path) -> WatchConfig:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise InputError("It is larger than 1 MB, so it is not a config file.")
        encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        return parse_config(tomllib.loads(content.decode(encoding)), path.resolve().parent)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        line = (error.doc.splitlines() or [""])[: error.lineno][-1]
        key = re.match(r"\s*([\w.-]+)\s*=", line)
        location = f" in the key {key[1]}" if key else ""
        raise InputError(f"{path} is not valid TOML{location}: {error}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_config(document: Mapping[str, Any], directory: Path = Path()) -> WatchConfig:
    """`document` is the parsed TOML. A relative `token_file` starts at `directory`."""

    def decode_value(value_type: type, value: Any) -> object:
        if value_type is Duration:
            return Duration.parse(value)
        if not isinstance(value, str):
            raise TypeError("Expected a path in quotes")
        return directory / Path(value).expanduser()

    try:
        config = msgspec.convert(document, WatchConfig, dec_hook=decode_value)
    except msgspec.ValidationError as error:
        raise InputError(_describe_validation_error(str(error))) from None
    if not config.feeds:
        raise InputError("feed is missing. Add a [[feed]] table with name, prometheus and query.")
    names = [feed.name for feed in config.feeds]
    for index, feed in enumerate(config.feeds):
        _require_condition(
            feed.name not in names[:index], f"feed[{index}].name", "repeats an earlier name"
        )
        _validate_feed(feed, f"feed[{index}]")
    for name in ("alertmanager", "webhook", "app_url"):
        if (url := getattr(config.alerts, name)) is not None:
            _validate_url(url, f"alerts.{name}", allow_query=name == "webhook")
    for name, (_, credentials) in config.alerts.destinations.items():
        _validate_credentials(credentials, f"alerts.{name}_auth")
    _require_condition(
        config.api.username is None, "api.username", "is not supported; use a token alone"
    )
    _require_condition(
        None in (config.api.token_env, config.api.token_file), "api", "has two tokens"
    )
    return config


def _describe_validation_error(message: str) -> str:
    problem, _, path = message.partition(" - at `$.")
    path = path.removesuffix("`")
    field = re.fullmatch("Object (contains unknown|missing required) field `(.*)`", problem, re.S)
    if field is None:
        hint = ". Start each feed with [[feed]]" if path == "feed" else ""
        return f"{path}: {problem.replace(' | null', '')}{hint}."
    key = f"{path}.{field[2]}".lstrip(".")
    if field[1] == "missing required":
        return f"{key} is missing."
    table_types = {"": WatchConfig, "alerts": AlertsConfig, "feed": FeedConfig, "api": ApiConfig}
    table_type = table_types.get(path.partition("[")[0], Credentials)
    known_keys = ", ".join(sorted(table_type.__struct_encode_fields__))
    return f"{key} is not a known key. The keys are: {known_keys}."


def _validate_feed(feed: FeedConfig, key: str) -> None:
    is_name_valid = re.fullmatch(r"\w[\w.-]{0,63}", feed.name)
    _require_condition(
        is_name_valid, f"{key}.name", "must have 1 to 64 letters, digits, '_', '.' or '-'"
    )
    if feed.prometheus is not None or feed.query is not None:
        _require_condition(
            feed.prometheus is not None, f"{key}.prometheus", "is missing; query needs it"
        )
        _require_condition(
            (feed.query or "").strip(), f"{key}.query", "is missing; prometheus needs it"
        )
        _validate_url(feed.prometheus or "", f"{key}.prometheus")
    for name in ("step", "retrain", "timeout", "retention", "stale_after", "retire_after"):
        _require_condition(getattr(feed, name) != 0, f"{key}.{name}", "must be longer than 0s")
    _require_condition(feed.step >= SECOND, f"{key}.step", "must be at least 1s")
    _require_condition(
        MIN_HISTORY_STEPS <= feed.history // feed.step <= MAX_HISTORY_STEPS,
        f"{key}.history",
        f"is {format_duration(feed.history)}, but must hold {MIN_HISTORY_STEPS} to "
        f"{MAX_HISTORY_STEPS:,} steps of {format_duration(feed.step)}",
    )
    history = f"history ({format_duration(feed.history)})"
    _require_condition(
        feed.effective_retention >= feed.history, f"{key}.retention", f"is below {history}"
    )
    _require_condition((feed.warm_up or 0) <= feed.history, f"{key}.warm_up", f"is above {history}")
    _require_condition(
        (feed.stale_after or feed.step) >= feed.step, f"{key}.stale_after", "is below step"
    )
    is_zone_valid = feed.time_zone == "UTC" or feed.time_zone in available_timezones()
    _require_condition(is_zone_valid, f"{key}.time_zone", "must be a name such as Europe/Berlin")
    _validate_credentials(feed, key)


def _validate_url(url: str, key: str, allow_query: bool = False) -> None:
    advice = "must be a URL such as http://127.0.0.1:9090"
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        raise InputError(f"{key} {advice}.") from None
    _require_condition(is_valid and re.fullmatch("[!-~]+", url), key, advice)
    _require_condition(
        "@" not in parts.netloc, key, "has a password. Use username and token_env instead"
    )
    _require_condition(
        allow_query or not (parts.query or parts.fragment), key, "must not have '?' or '#'"
    )


def _validate_credentials(credentials: Credentials, key: str) -> None:
    sources = (credentials.token_env, credentials.token_file)
    _require_condition(
        None in sources, f"{key}.token_file", "cannot be set together with token_env"
    )
    try:
        token = credentials.read_token()
    except InputError as error:
        raise InputError(f"{key}.{error}") from None
    _require_condition(
        token or not credentials.username, f"{key}.username", "needs token_env or token_file"
    )


def _require_condition(condition: object, key: str, problem: str) -> None:
    if not condition:
        raise InputError(f"{key} {problem}.")
