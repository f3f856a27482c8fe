"""How much else was tried on the same data, so that fishing shows."""

from equipoise import files
from equipoise.errors import StoreError
from equipoise.record import location
from equipoise.record.entry import DESIGN, FILE, FINGERPRINT, Entry
from equipoise.record.ledger import runs_on


def tally(entry: Entry) -> str | None:
    """Counts this run and every recorded one, deleted or not. None without the store."""
    waiting = [files.read_document(path, Entry) for path in location.outbox().glob(f"*/{FILE}")]
    tags = [known.mlflow_tags() for known in (entry, *waiting) if known.people == entry.people]
    try:
        tags += [run.tags for run in runs_on(*entry.about)]
    except StoreError:
        return None
    designs = len({run[DESIGN] for run in tags})
    released = {run[FINGERPRINT]: run["verdict"] for run in tags if run.get("status") == "released"}
    overridden = list(released.values()).count("overridden")
    return (
        f"On these people, counting this run, {designs:,} "
        f"{'design has' if designs == 1 else 'designs have'} been tried and {len(released):,} "
        f"{'estimate' if len(released) == 1 else 'estimates'} released, {overridden or 'none'} by "
        "override."
    )
