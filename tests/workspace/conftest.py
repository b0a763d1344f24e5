from tests.support.databases import backend_workspace, database_url, postgres  # noqa: F401
