"""The text that names a game or an agent with its options: `name:option=value,option=value`."""

from typing import Any

_WORDS = {"true": True, "false": False, "none": None}


def parse_spec(text: str) -> tuple[str, dict[str, Any]]:
    """Split `"hex:board_size=7,swap=true"` into `("hex", {"board_size": 7, "swap": True})`."""
    if not isinstance(text, str):
        raise TypeError(f"Expected text such as 'name:option=value', not {text!r}.")
    name, _, rest = text.partition(":")
    return name.strip(), parse_options(rest)


def parse_options(text: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for item in filter(str.strip, text.split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        if not (key and equals and value):
            raise ValueError(
                f"Expected option=value, with commas between options, but found {item!r}. "
                "For example: hex:board_size=7, or mcps:playouts=100,seed=1."
            )
        if key in options:
            raise ValueError(f"The option {key!r} is given twice in {text!r}.")
        options[key] = _value(value)
    return options


def with_options(text: str, options: str) -> str:
    return f"{text}{',' if '=' in text else ':'}{options}"


def _value(text: str) -> Any:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return _WORDS.get(text.lower(), text)
