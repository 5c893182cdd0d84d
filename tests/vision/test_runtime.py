import pytest

from stream_pca import Recognizer, Settings
from stream_pca.errors import UsageError
from tests.scenes import render_scene


@pytest.mark.parametrize("role", ["detector", "embedder"])
def test_an_unavailable_execution_provider_is_a_usage_error(tmp_path, tiny_config, role):
    networks = {role: getattr(tiny_config, role)}
    if role == "embedder":
        networks["cropped"] = True
    settings = Settings(execution_provider="AbsentExecutionProvider")
    with (
        pytest.raises(UsageError, match=r"AbsentExecutionProvider.*CPUExecutionProvider"),
        Recognizer(tmp_path, settings=settings, **networks) as recognizer,
    ):
        recognizer.identify(render_scene())
