"""The options that every command which reads quotes shares."""

from typing import Annotated, Any, Literal

from volweave.cli.arguments import options_under, reading_option, years_or_date
from volweave.errors import InputError

_grid_option = options_under("Vol grids and FX")


def _pairs(option: str, items: list[str] | None, example: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for item in items or ():
        if "=" not in item:
            raise InputError(f"{option} is {item!r}. Write it as {example}.")
        key, value = (part.strip() for part in item.rsplit("=", 1))
        if pairs.setdefault(key, value) != value:
            raise InputError(f"{option} gives {key} both {pairs[key]} and {value}. Give it one value.")
    return pairs


def _schedule(option: str, items: list[str] | None, example: str) -> dict[float | str, str | bool]:
    """Conventions by the expiry from which each holds. The first need not name one."""
    if items and "=" not in items[0]:
        items = [f"0={items[0]}", *items[1:]]
    return {
        years_or_date(when): {"true": True, "false": False}.get(value.lower(), value)
        for when, value in _pairs(option, items, example).items()
    }


# The choices repeat those of `ReadOptions`, which `--help` must not import. A test holds them equal.
def read_options(
    as_of: Annotated[
        str | None, reading_option(text="Valuation date or time. Picks one day of a panel.", metavar="WHEN")
    ] = None,
    underlying: Annotated[
        str | None, reading_option(text="The underlying. Picks one of several.", metavar="NAME")
    ] = None,
    venue: Annotated[
        Literal["us", "cme", "nymex", "eurex", "india", "japan", "crypto", "utc"] | None,
        reading_option(text="Where the options trade, which sets the zone, hours and holidays."),
    ] = None,
    spot: Annotated[float | None, reading_option(text="The underlying's price.")] = None,
    forward: Annotated[
        float | None, reading_option(text="The forward of every expiry, such as a futures price.")
    ] = None,
    expiry: Annotated[
        str | None, reading_option(text="The expiry of a file that has one and omits it.", metavar="WHEN")
    ] = None,
    exercise: Annotated[Literal["european", "american"] | None, reading_option(text="Exercise style.")] = None,
    rate: Annotated[
        str | None,
        reading_option(
            text="A continuous rate such as 0.04, a saved surface, or an IvyDB zero-curve file.", metavar="RATE|FILE"
        ),
    ] = None,
    dividend_yield: Annotated[float | None, reading_option(text="A continuous yield such as 0.015.")] = None,
    dividend: Annotated[
        list[str] | None, reading_option(text="A cash dividend by ex-date. Repeatable.", metavar="WHEN=AMOUNT")
    ] = None,
    no_dividends: Annotated[
        bool, reading_option("--no-dividends", text="There are no dividends: do not look.")
    ] = False,
    futures: Annotated[bool, reading_option("--futures", text="The options are on futures.")] = False,
    column: Annotated[
        list[str] | None,
        reading_option(text="What a column holds, as in 'Px Bid=bid'. Repeatable.", metavar="YOURS=OURS"),
    ] = None,
    vol_unit: Annotated[
        Literal["decimal", "percent", "bp"] | None, reading_option(text="The unit of quoted vols.")
    ] = None,
    premium: Annotated[Literal["cash", "coin"] | None, reading_option(text="The unit of premiums.")] = None,
    strike_scale: Annotated[
        float | None, reading_option(text="Multiplies the strikes: 0.01 if they are in cents.")
    ] = None,
    premium_scale: Annotated[
        float | None, reading_option(text="Multiplies the premiums: 0.01 if they are for 100 shares.")
    ] = None,
    use_last: Annotated[
        bool, reading_option("--use-last", text="Fit last trades where there is no live quote.")
    ] = False,
    date_order: Annotated[Literal["mdy", "dmy", "ymd"] | None, reading_option(text="How to read 01/02/03.")] = None,
    decimal: Annotated[Literal[".", ","] | None, reading_option(text="The decimal mark.")] = None,
    kind: Annotated[Literal["call", "put"] | None, reading_option(text="The kind of every option.")] = None,
    vol_type: Annotated[
        Literal["lognormal", "normal"] | None, reading_option(text="Black's vols or Bachelier's.")
    ] = None,
    shift: Annotated[
        float | None, reading_option(text="Added to strikes and forwards that may be zero or below, such as 0.03.")
    ] = None,
    axis: Annotated[
        Literal["strike", "moneyness", "delta", "offset_bp"] | None,
        _grid_option(text="What the numbers along a matrix are."),
    ] = None,
    moneyness: Annotated[Literal["spot", "forward"] | None, _grid_option(text="What moneyness is taken on.")] = None,
    delta_type: Annotated[
        list[str] | None,
        _grid_option(
            text="spot or forward. Repeat it to change at an expiry, as in 2Y=forward.", metavar="[WHEN=]TYPE"
        ),
    ] = None,
    premium_adjusted: Annotated[
        list[str] | None,
        _grid_option(text="Whether deltas are net of the premium. Repeatable.", metavar="[WHEN=]TRUE|FALSE"),
    ] = None,
    atm: Annotated[
        list[str] | None,
        _grid_option(text="dns (delta-neutral straddle) or forward. Repeatable.", metavar="[WHEN=]TYPE"),
    ] = None,
    strangle: Annotated[
        list[str] | None, _grid_option(text="market or smile. Repeatable.", metavar="[WHEN=]TYPE")
    ] = None,
) -> dict[str, Any]:
    """The keywords of `read_chain` that were given."""
    options = dict(locals())
    del options["dividend"], options["no_dividends"], options["column"]
    options["expiry"] = expiry and years_or_date(expiry)
    options["rate"] = rate and years_or_date(rate)
    options["columns"] = _pairs("--column", column, "'Px Bid=bid'")
    options["dividends"] = {
        years_or_date(when): amount for when, amount in _pairs("--dividend", dividend, "2024-05-10=0.25").items()
    }
    options["delta_type"] = _schedule("--delta-type", delta_type, "2Y=forward")
    options["premium_adjusted"] = _schedule("--premium-adjusted", premium_adjusted, "2Y=true")
    options["atm"] = _schedule("--atm", atm, "10Y=forward")
    options["strangle"] = _schedule("--strangle", strangle, "2Y=smile")
    if no_dividends and dividend:
        raise InputError("--no-dividends and --dividend contradict each other. Give one of them.")
    given = {name: value for name, value in options.items() if value is not None and value is not False and value != {}}
    return given | {"dividends": {}} if no_dividends else given
