"""Shortening text for labels and messages."""

import os
from collections.abc import Iterable


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def shortened_apart(texts: Iterable[str], limit: int) -> list[str]:
    """Each `shortened`. Those that would then be alike keep a part in which they differ."""
    texts = list(texts)
    short = {text: shortened(text, limit) for text in texts}
    for _ in range(3):  # a group may fall into smaller ones
        groups: dict[str, list[str]] = {}
        for text, label in short.items():
            groups.setdefault(label, []).append(text)
        for alike in (group for group in groups.values() if len(group) > 1):
            shared, head = len(os.path.commonprefix(alike)), limit // 4  # noqa: RUF071  no paths
            start = min(shared, max(map(len, alike)) - (limit - head - 1))
            short |= {text: f"{text[:head]}…{shortened(text[start:], limit - head - 1)}" for text in alike}
    labels = list(short.values())
    for number, (text, label) in enumerate(short.items(), 1):
        if labels.count(label) > 1:
            short[text] = f"{label[: limit - len(str(number)) - 2]} #{number}"
    return [short[text] for text in texts]
