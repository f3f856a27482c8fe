"""Translating the functions of texts and lists. Each works out how long its result can be."""

import re
from dataclasses import replace

from equipoise.prepare.rules import choices
from equipoise.prepare.rules.sql import ExpressionError, call, compose, joined
from equipoise.prepare.rules.terms import (
    Kind,
    Term,
    as_date,
    as_integer,
    as_text,
    shared_kinds,
    term_of_kind,
    text_term,
    truth_term,
)

_COUNTED_FROM_ONE = "Positions count from 1, so substr(x, 1, 3) gives the first three characters."


def concatenated(left: Term, right: Term) -> Term:
    """Translate ||, which between two conditions is R's OR."""
    if left.kind is right.kind is Kind.TRUTH and not (left.spellings or right.spellings):
        return choices.connective("OR", left, right)
    if left.constant is not None or right.constant is not None:
        raise ExpressionError("|| joins texts, which go in single quotes. Join conditions with OR.")
    joined_text = compose("({} || {})", as_text(left), as_text(right))
    return text_term(joined_text, left.max_length + right.max_length)


def concat(*terms: Term) -> Term:
    texts = [as_text(term) for term in terms]
    result = choices.unless_partly_missing(
        call("concat", texts),
        texts,
        "concat would skip a missing value. If that is meant, write concat_ws('', a, b). If not, "
        "write a || b.",
    )
    return text_term(result, sum(term.max_length for term in terms))


def concat_ws(separator: Term, *terms: Term) -> Term:
    max_length = sum(separator.max_length + term.max_length for term in terms)
    return text_term(call("concat_ws", map(as_text, [separator, *terms])), max_length)


def padded(function: str, text: Term, width: Term, filler: Term) -> Term:
    if width.constant is None:
        raise ExpressionError(f"The width must be a plain number, as in {function}(x, 5, '0').")
    arguments = [as_text(text), compose("{}::INTEGER", as_integer(width)), as_text(filler)]
    return text_term(call(function, arguments), int(min(width.constant, 2**31)))


def replaced(text: Term, old: Term, new: Term) -> Term:
    most_matches = text.max_length // max(len(old.string or ""), 1)
    max_length = max(text.max_length, (most_matches + 1) * new.max_length)
    return text_term(call("replace", map(as_text, [text, old, new])), max_length)


def regexp_replace(text: Term, pattern: Term, new: Term, options: Term | None = None) -> Term:
    is_global = options is not None and (options.string is None or "g" in options.string)
    most_matches = text.max_length + 1 if is_global else 1
    group_references = new.max_length if new.string is None else new.string.count("\\")
    max_length = (1 + group_references) * text.max_length + most_matches * new.max_length
    arguments = [text, pattern, new] if options is None else [text, pattern, new, options]
    return text_term(call("regexp_replace", map(as_text, arguments)), max_length)


def formatted(function: str, template: Term, *terms: Term) -> Term:
    """Translate printf or format."""
    if template.string is None or re.search(r"\*|\{[^}]*\{", template.string):
        raise ExpressionError(f"The format of {function} must be plain text, with fixed widths.")
    widths = sum(int(digits[:12]) for digits in re.findall(r"[1-9]\d*", template.string))
    n_fields = len(re.findall("[%{]", template.string))
    longest = max((term.max_length for term in terms), default=0)
    arguments = [term.forms[term.kind] for term in (template, *terms)]
    return text_term(call(function, arguments), template.max_length + widths + n_fields * longest)


def strftime(date: Term, template: Term) -> Term:
    if template.kind is not Kind.TEXT:  # DuckDB takes the two in either order.
        date, template = template, date
    max_length = 16 * template.max_length  # The two characters of %c give a whole timestamp.
    return text_term(call("strftime", [as_date(date), as_text(template)]), max_length)


def strptime(function: str, text: Term, template: Term) -> Term:
    """Parse a text as it is spelt. A column that was already read as dates needs no parsing."""
    layout = template.forms[template.kind]
    if text.kind not in (Kind.DATE, Kind.TIMESTAMP):
        return Term({Kind.TIMESTAMP: call(function, [as_text(text), layout])})
    parsed = call("try_strptime", [text.forms.get(Kind.TEXT) or as_text(text), layout])
    return Term({Kind.TIMESTAMP: compose("coalesce({}, {})", parsed, as_date(text))})


def trim(text: Term, characters: Term | None = None) -> Term:
    """Trim a text. Without its spaces it is still the same label, so = still ignores its case."""
    if characters is not None:
        return text_term(call("trim", [as_text(text), as_text(characters)]), text.max_length)
    trimmed = text_term(call("trim", [as_text(text)]), text.max_length)
    return replace(trimmed, spellings=text.spellings)


def like(operator: str, text: Term, pattern: Term) -> Term:
    """Translate LIKE or ILIKE, or their negation, which DuckDB spells ~~, ~~*, !~~ and !~~*."""
    if re.search(r"^\^|^[^%_]*\*[^%_]*$|\[\w[\w-]+\].*%", pattern.string or ""):
        raise ExpressionError(
            "LIKE knows only the wildcards % and _. Write x LIKE 'E11%', or a regular expression "
            "such as regexp_matches(x, '^E1[01]')."
        )
    return truth_term(call(operator, [as_text(text), as_text(pattern)]))


def collated(text: Term, collation: Term) -> Term:
    if not re.fullmatch(r"[\w.]+", collation.string or ""):
        raise ExpressionError("COLLATE needs the name of a collation, such as nocase.")
    return text_term(compose(f"({{}} COLLATE {collation.string})", as_text(text)), text.max_length)


def substring(text: Term, start: Term, *length: Term) -> Term:
    if start.constant == 0:
        raise ExpressionError(_COUNTED_FROM_ONE)
    arguments = [as_text(text), *map(as_integer, [start, *length])]
    return text_term(call("substring", arguments), text.max_length)


def sliced(text: Term, start: Term, stop: Term) -> Term:
    """Translate x[:3], the one slice that means the same in Python as in SQL."""
    if not (start.kind is Kind.LIST or start.constant == 0) or (stop.constant or 0) <= 0:
        raise ExpressionError(f"Write a slice with substr. {_COUNTED_FROM_ONE}")
    return text_term(call("left", [as_text(text), as_integer(stop)]), text.max_length)


def list_of(*terms: Term) -> Term:
    kind = shared_kinds(terms)[0]
    elements = compose("[{}]", joined(", ", (term.forms[kind] for term in terms)))
    max_length = sum(term.max_length + 4 for term in terms)  # Each has quotes, a comma and a space.
    return Term({Kind.LIST: elements}, max_length=max_length, element=kind)


def list_element(items: Term, position: Term) -> Term:
    if items.kind is not Kind.LIST or position.constant == 0:
        raise ExpressionError(_COUNTED_FROM_ONE)
    element = call("list_extract", [items.forms[Kind.LIST], as_integer(position)])
    return term_of_kind(items.element, element, items.max_length)


def list_extreme(function: str, items: Term) -> Term:
    return term_of_kind(items.element, call(function, [items.forms[items.kind]]), items.max_length)


def contains(whole: Term, part: Term) -> Term:
    if whole.kind is not Kind.LIST:
        return truth_term(call("contains", [as_text(whole), as_text(part)]))
    element = part.forms.get(whole.element) or as_text(part)
    return truth_term(call("list_contains", [whole.forms[Kind.LIST], element]))
