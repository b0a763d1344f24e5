from tests.support.databases import backend_workspace, database_url, postgres  # noqa: F401
from tests.support.monitoring import receiver, simulation, training_frames  # noqa: F401
