"""Which settings a running daemon can adopt."""

from stream_pca.settings.model import Settings

RELOADABLE_KEYS = ("sources", "alerts", "retention", "frigate")


def merge_reloadable_settings(current: Settings, requested: Settings) -> Settings:
    """Return `current` with the reloadable sections of `requested`."""
    return current.model_copy(update={key: getattr(requested, key) for key in RELOADABLE_KEYS})


def list_restart_keys(current: Settings, requested: Settings) -> list[str]:
    """Return the top-level keys that differ and are not reloadable."""

    def get_value(settings: Settings, key: str) -> object:
        return (settings.features or "auto") if key == "features" else getattr(settings, key)

    keys = (key for key in Settings.model_fields if key not in RELOADABLE_KEYS)
    return [key for key in keys if get_value(current, key) != get_value(requested, key)]
