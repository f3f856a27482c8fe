"""The functions that an expression may use. Each sees one row, and gives a result of bounded size.

A function that is not listed here is refused. `prepare/rules` translates those that are.
"""

from dataclasses import dataclass

# DuckDB computes these as an analyst would expect. The last parameter may be repeated.
_BY_SIGNATURE = {
    "number -> number": """
        abs @ sqrt cbrt exp ln log10 log2 floor ceil ceiling even gamma lgamma pi degrees radians
        sin cos tan cot asin acos atan atan2 sinh cosh tanh asinh acosh atanh""",
    "number integer -> number": "round round_even roundbankers trunc",
    "integer -> number": "factorial gcd lcm xor << >>",
    "integer -> date": "make_date",
    "integer integer integer integer integer number -> timestamp": "make_timestamp",
    "number -> timestamp": "to_timestamp",
    "date -> date": "last_day",
    "date -> text": "dayname monthname",
    "date -> number": "days_in_month julian",
    "text date -> timestamp": "date_trunc datetrunc timezone",
    "text date -> number": "date_sub datesub",
    "text -> text": """
        lower upper lcase ucase ltrim rtrim reverse strip_accents nfc_normalize translate md5 sha1
        sha256""",
    "text integer -> text": "left right",
    "text text integer -> text": "split_part regexp_extract",
    "text -> number": """
        length len strlen char_length character_length position strpos instr ascii unicode ord
        levenshtein hamming jaccard jaro_similarity jaro_winkler_similarity
        array_length list_count list_unique""",
    "text -> truth": """
        ~~~ ^@ like_escape not_like_escape ilike_escape not_ilike_escape
        starts_with ends_with prefix suffix regexp_matches regexp_full_match list_has_any
        list_has_all array_has_any array_has_all""",
    "text -> list": """
        split string_split str_split string_to_array string_split_regex str_split_regex
        regexp_split_to_array list_distinct list_sort list_intersect""",
    "text text integer -> list": "regexp_extract_all",
    "integer -> text": "chr",
    "any -> number": "hash list_sum list_avg list_median list_product",
}
DATE_PARTS = """
    year quarter month week day hour minute second epoch decade century isoyear isodow dayofweek
    dayofmonth dayofyear weekofyear yearweek""".split()  # noqa: SIM905
# Each gives the length of the unit, in seconds or in months.
SECONDS_IN = {"seconds": 1, "minutes": 60, "hours": 3_600, "days": 86_400, "weeks": 604_800}
MONTHS_IN = {"months": 1, "quarters": 3, "years": 12, "decades": 120}
# These have their own translation, because DuckDB's convention or the result's size needs care.
TRANSLATED = {
    *"""+ - * / // % ^ & | && || ! mod log sign isnan isinf isfinite if nullif least
    greatest age date_diff date_part epoch_ms strftime concat concat_ws lpad rpad replace
    regexp_replace printf format trim substring contains ~~ !~~ ~~* !~~*
    list_value list_extract list_min list_max strptime try_strptime
    """.split(),  # noqa: SIM905
    *DATE_PARTS,
    *(f"to_{unit}" for unit in (*SECONDS_IN, *MONTHS_IN)),
}
SYNONYMS = {
    "**": "^",
    "pow": "^",
    "power": "^",
    "fmod": "%",
    "fdiv": "//",
    "~": "!",
    "add": "+",
    "date_add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "//",
    "datediff": "date_diff",
    "datepart": "date_part",
    "substr": "substring",
    "list_contains": "contains",
    "list_has": "contains",
    "array_contains": "contains",
}
# What to write in place of another language's function.
_INSTEAD = {
    "x IS NULL": "missing mi isna isnull na",
    "x IS NOT NULL": "notna notnull",
    "if(condition, a, b)": "ifelse if_else cond ifn ifc iif",
    "x IN (1, 2)": "c inlist isin",
    "x BETWEEN a AND b": "inrange between range",
    "greatest(a, b)": "max pmax",
    "least(a, b)": "min pmin",
    "list_sum([a, b]), which skips missing values, or a + b": "sum rowtotal rowsums",
    "list_avg([a, b]), which skips missing values, or (a + b) / 2": "mean avg rowmean rowmeans",
    "coalesce(a, b)": "nvl fillna replace_na",
    "trunc(x)": "int",
    "date_sub('year', a, b) for completed years, or b - a for days": "intck yrdif difftime",
    "a + interval 1 year, or likewise with month or day": "years months days intnx dateadd",
    "length(x)": "nchar",
    "upper(x) or lower(x)": "toupper tolower upcase lowcase",
    "regexp_matches(x, pattern)": "grepl regexm prxmatch",
    "make_date(year, month, day)": "mdy ymd",
    "isodow(x), which is 1 on Monday and 7 on Sunday": "weekday wday dow",
    "lpad(x, 5, '0') to pad a text": "repeat",
    "a space before the minus sign": "!=- ^- **- %-",
    "<>": "~= ^=",
    "<= or >=": "=< =>",
    "a % b": "%%",
    "a // b": "%/%",
    "a = 1 AND b = 2 to compare several columns": "row",
}
INSTEAD = {name: spelling for spelling, names in _INSTEAD.items() for name in names.split()}


@dataclass(frozen=True)
class Signature:
    parameters: list[str]
    result: str


SIGNATURES = {
    name: Signature(signature.split()[:-2], signature.split()[-1])
    for signature, names in _BY_SIGNATURE.items()
    for name in names.split()
}
