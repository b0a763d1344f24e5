"""Sign-in sessions, one file each. They are outside the database, so no backup contains them."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ldaad_core.errors import StorageError
from ldaad_core.workspace.files import remove_path, stage_path, sync_tree


@dataclass(frozen=True)
class Account:
    """All fields are empty for a shared password. `id` is the OIDC `sub` claim."""

    id: str = ""
    name: str = ""
    email: str = ""
    is_email_verified: bool = False
    id_token: str = field(default="", repr=False)


@dataclass(frozen=True)
class Session:
    """`id` is a digest of the cookie's token; `expires_at` is in seconds since the epoch."""

    id: str
    account: Account
    expires_at: float


class SessionStore:
    """Deleting a session writes nothing, so signing out also works on a full disk."""

    def __init__(self, workspace_directory: Path) -> None:
        self._directory = workspace_directory / "sessions"
        self._directory.mkdir(mode=0o700, exist_ok=True)

    def get_session(self, session_id: str) -> Session | None:
        """None if the session is unknown, expired or corrupt."""
        try:
            session = msgspec.json.decode(self._get_path(session_id).read_bytes(), type=Session)
        except FileNotFoundError, msgspec.DecodeError:
            return None
        return session if time.time() < session.expires_at else None

    def add_session(self, session: Session) -> None:
        """Store `session`, and delete the expired ones."""
        for path in self._directory.glob("*.json"):
            if self.get_session(path.stem) is None:
                remove_path(path)
        with stage_path(self._get_path(session.id)) as partial_path:
            partial_path.touch(mode=0o600)
            partial_path.write_bytes(msgspec.json.encode(session))

    def delete_session(self, session_id: str) -> None:
        path = self._get_path(session_id)
        try:
            path.unlink(missing_ok=True)
            sync_tree(self._directory)
        except OSError as error:
            raise StorageError(f"{path} could not be deleted: {error.strerror}.") from error

    def _get_path(self, session_id: str) -> Path:
        return self._directory / f"{session_id}.json"
