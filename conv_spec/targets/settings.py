"""Reads a framework target's `--setting NAME=VALUE` options."""

from conv_spec.errors import UsageError
from conv_spec.targets.target import Source


def choose(source: Source, **options: tuple[str, ...]) -> dict[str, str]:
    """Each setting's value. `options` gives its default, then the values that it may have."""
    chosen = {name: values[0] for name, values in options.items()}
    for name, value in source.settings.items():
        if name not in options:
            known = ", ".join(options) or "none"
            raise UsageError(f"this target has no setting {name!r}. Its settings are: {known}")
        spellings = {option.lower(): option for option in options[name]}
        if value.lower() not in spellings:
            known = ", ".join(spellings.values())
            raise UsageError(f"the setting {name} is one of {known}, not {value!r}")
        chosen[name] = spellings[value.lower()]
    return chosen
