"""Running translated SQL on DuckDB."""

import re

import duckdb
import pyarrow as pa

from equipoise.numerics.arrays import Mask
from equipoise.prepare.rules.sql import Check, ExpressionError, Sql, compose, joined

# Each pattern is sought in DuckDB's error, and gives the remedy.
_REMEDIES = {
    "logarithm|square root|undefined|gamma": (
        "Put a rule such as x > 0 before it, or write CASE WHEN x > 0 THEN ln(x) END."
    ),
    "(?i)overflow|DECIMAL": "For very large numbers, begin the calculation with x::double.",
    "Could not parse string": "try_strptime makes such text null.",
}


def values_of(connection: duckdb.DuckDBPyConnection, sql: Sql, n_rows: int) -> pa.ChunkedArray:
    """Compute the SQL for each row, without its checks."""
    try:
        inputs = {name: read() for name, read in sql.inputs.items()}
        connection.register("rows", pa.table(inputs or {"nothing": pa.nulls(n_rows)}))
        result = connection.sql(f"SELECT {sql.text} AS value FROM rows")
        type_name = str(result.types[0])
        if type_name.startswith(("DECIMAL", "HUGEINT")) and type_name != "DECIMAL(38,0)":
            result = result.select("value::DOUBLE")
        return result.to_arrow_table()[0]
    except (duckdb.Error, pa.ArrowException) as error:
        raise ExpressionError(_explained(error)) from None


def failing_rows(connection: duckdb.DuckDBPyConnection, check: Check, n_rows: int) -> Mask | None:
    """Return the rows that fail a check, or None if there are none."""

    def rows_where(condition: Sql) -> Mask:
        reached = joined(" AND ", [Sql("true"), *check.guards])
        holds = compose("(TRY(CASE WHEN {} THEN {} END) IS TRUE)", reached, condition)
        return values_of(connection, holds, n_rows).to_numpy()

    failing = rows_where(check.fails)
    if not failing.any():
        return None
    if check.only_if_any and not rows_where(check.only_if_any).any():
        return None
    if check.only_if_none and rows_where(check.only_if_none).any():
        return None
    return failing


def _explained(error: Exception) -> str:
    """Keep the cause from DuckDB's message, without its advice or the names of our inputs."""
    cause = re.sub(r"^[\w ]+ Error: ", "", str(error).splitlines()[0])
    cause = re.split(" You might| when casting from source", cause)[0][:300].rstrip(".!")
    remedies = [remedy for pattern, remedy in _REMEDIES.items() if re.search(pattern, cause)]
    return " ".join([f"{cause[:1].upper()}{cause[1:]}.", *remedies[:1]])
