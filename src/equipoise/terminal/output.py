"""Text, tables and progress on the terminal."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Table


def console(stderr: bool = False) -> Console:
    """Users' text is printed as it is, never read as markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def printable(text: str) -> str:
    """Without the control characters that could drive a terminal."""
    return "".join(
        mark if (mark >= " " and not "\x7f" <= mark <= "\x9f") or mark == "\n" else "?"
        for mark in text
    )


def say(text: str, stderr: bool = False) -> None:
    out = console(stderr)
    out.print(printable(text), soft_wrap=not out.is_terminal)


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal; in a log, a line at every tenth."""
    from rich.progress import Progress

    out = console(stderr=True)
    with Progress(console=out, transient=True, disable=not out.is_terminal) as bar:
        task = bar.add_task(title, total=total)

        def advance(count: int) -> None:
            before = int(bar.tasks[0].completed)
            bar.advance(task, count)
            if not out.is_terminal and 10 * (before + count) // total > 10 * before // total:
                say(f"{title}: {before + count:,} of {total:,}", stderr=True)

        yield advance


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for at, title in enumerate(header):
        table.add_column(
            printable(title), justify="left" if at < text_columns else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(printable, row))
    out = console()
    if not out.is_terminal:
        out.width = 1_000  # a log has no edge to wrap at
    out.print(table)
    out.print()
