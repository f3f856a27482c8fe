"""Fits printed text to the user's shell, whose quotes and encoding differ on Windows."""

import io
import re
import shlex
import sys


def shell_word(text: str) -> str:
    """Quote a text so that the user's shell passes it on as one argument."""
    if sys.platform != "win32":
        return shlex.quote(text)
    if re.fullmatch(r"[\w.:=/\\+-]+", text):
        return text
    # Backslashes are doubled before a quote. A doubled quote, unlike \", keeps cmd.exe in step.
    escaped = re.sub(r'(\\+)(?="|\Z)', r"\1\1", text).replace('"', '""')
    return f'"{escaped}"'


def in_turn(*commands: str) -> str:
    """Join commands that are to be run one after another. Windows PowerShell has no `&&`."""
    return (", and then " if sys.platform == "win32" else " && ").join(commands)


def allow_any_character() -> None:
    """Spell out what the output's encoding lacks, as a pipe's does on Windows, and do not fail."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
