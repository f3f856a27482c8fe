"""How much else was tried in this study, so that fishing shows."""

from equipoise.errors import StoreError
from equipoise.record import location
from equipoise.record.entry import DESIGN, DESIGNS, ESTIMATES, FILE, FINGERPRINT, RESULT, Entry
from equipoise.record.ledger import runs_on
from equipoise.study import files


def tally(entry: Entry) -> str | None:
    """Counts this run and every recorded one, deleted or not. None without the store."""
    waiting = [files.read_document(path, Entry) for path in location.outbox().glob(f"*/{FILE}")]
    tags = [known.mlflow_tags() for known in (entry, *waiting)]
    try:
        tags += [run.tags for run in runs_on(*entry.about)]
    except StoreError:
        return None
    tags = [run for run in tags if DESIGN in run]
    designs = len({at for run in tags for at in (run[DESIGN][:16], *run.get(DESIGNS, "").split())})
    results = {run.get(RESULT, run[FINGERPRINT]): run for run in tags}.values()
    released = sum(int(run.get(ESTIMATES, run.get("status") == "released")) for run in results)
    overridden = sum(
        (run["verdict"], run.get("status")) == ("overridden", "released") for run in results
    )
    return (
        f"In this study, counting this run, {designs:,} "
        f"{'design has' if designs == 1 else 'designs have'} been tried and {released:,} "
        f"{'estimate' if released == 1 else 'estimates'} released, {overridden or 'none'} by "
        "override."
    )
