"""Prints text, tables and progress on the terminal."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Table


def _console(stderr: bool = False) -> Console:
    """Return a console that prints a user's text as it is, and never reads it as markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def _printable(text: str) -> str:
    """Replace each control character but the newline, since it could drive a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)


def say(text: str, stderr: bool = False) -> None:
    console = _console(stderr)
    console.print(_printable(text), soft_wrap=not console.is_terminal)


def note(text: str, stderr: bool = False) -> None:
    say(f"Note: {text}", stderr)


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a progress bar. A log gets a line at every tenth instead."""
    from rich.progress import Progress

    console = _console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=total)

        def advance(count: int) -> None:
            before = int(bar.tasks[0].completed)
            bar.advance(task, count)
            if not console.is_terminal and 10 * (before + count) // total > 10 * before // total:
                say(f"{title}: {before + count:,} of {total:,}", stderr=True)

        yield advance


@contextmanager
def stage_progress(stages: Sequence[str]) -> Iterator[Callable[[str], None]]:
    """Yield a function that names the running stage on a progress bar, or on a line of a log."""
    console = _console(stderr=True)
    if not console.is_terminal:
        yield lambda stage: say(f"> {stage}", stderr=True)
        return
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    name = TextColumn("{task.description:<10}", markup=False)
    with Progress(
        SpinnerColumn(), name, BarColumn(), TimeElapsedColumn(), console=console, transient=True
    ) as bar:
        task = bar.add_task("starting", total=len(stages))
        yield lambda stage: bar.update(
            task, description=stage, completed=stages.index(stage) if stage in stages else 0
        )


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """Print a table whose first `text_columns` columns are aligned left, and the others right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, title in enumerate(map(_printable, header)):
        is_text = position < text_columns
        table.add_column(title, justify="left" if is_text else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(_printable, row))
    console = _console()
    if not console.is_terminal:
        console.width = 1_000  # A log has no edge to wrap at.
    console.print(table)
    console.print()
