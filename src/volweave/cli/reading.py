"""The options that every command which reads quotes shares."""

from typing import Annotated, Any, Literal

import typer

from volweave.errors import InputError


def _option(*names: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(
        *names, help=text, metavar=metavar, rich_help_panel="Where the file is silent", show_default=False
    )


Sticky = Annotated[str, typer.Option(help="How vols follow the spot: strike, moneyness or a skew-stickiness ratio.")]


def stickiness_of(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return text


def years_or_date(text: str) -> float | str:
    try:
        return float(text) if float(text) < 1000 else text
    except ValueError:
        return text


def _pairs(option: str, items: list[str] | None, example: str) -> dict[str, str]:
    for item in items or ():
        if "=" not in item:
            raise InputError(f"{option} is {item!r}. Write it as {example}.")
    return {key.strip(): value.strip() for key, _, value in (item.rpartition("=") for item in items or ())}


def _schedule(option: str, items: list[str] | None, example: str) -> dict[float | str, str | bool]:
    """Conventions by the expiry from which each holds. The first need not name one."""
    dated = [item if "=" in item or at else f"0={item}" for at, item in enumerate(items or ())]
    return {
        years_or_date(when): {"true": True, "false": False}.get(value.lower(), value)
        for when, value in _pairs(option, dated, example).items()
    }


Events = Annotated[list[str] | None, _option(text="The date of an event such as earnings. Repeatable.", metavar="WHEN")]
NoEvents = Annotated[bool, _option("--no-events", text="There are no events: do not look.")]


def declared_events(event: list[str] | None, no_events: bool) -> list[float | str] | None:
    if no_events and event:
        raise InputError("--no-events and --event contradict each other. Give one of them.")
    return [years_or_date(when) for when in event or ()] if event or no_events else None


def _by_delta(*names: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="Vol grids and FX", show_default=False)


def read_options(
    as_of: Annotated[
        str | None, _option(text="Valuation date or time. Picks one day of a panel.", metavar="WHEN")
    ] = None,
    underlying: Annotated[str | None, _option(text="The underlying. Picks one of several.", metavar="NAME")] = None,
    venue: Annotated[
        Literal["us", "cme", "nymex", "eurex", "india", "japan", "crypto", "utc"] | None,
        _option(text="Where the options trade, which sets the zone, hours and holidays."),
    ] = None,
    spot: Annotated[float | None, _option(text="The underlying's price.")] = None,
    forward: Annotated[float | None, _option(text="The forward of every expiry, such as a futures price.")] = None,
    expiry: Annotated[
        str | None, _option(text="The expiry of a file that has one and omits it.", metavar="WHEN")
    ] = None,
    exercise: Annotated[Literal["european", "american"] | None, _option(text="Exercise style.")] = None,
    rate: Annotated[
        str | None,
        _option(
            text="A continuous rate such as 0.04, a saved surface, or an IvyDB zero-curve file.", metavar="RATE|FILE"
        ),
    ] = None,
    dividend_yield: Annotated[float | None, _option(text="A continuous yield such as 0.015.")] = None,
    dividend: Annotated[
        list[str] | None, _option(text="A cash dividend by ex-date. Repeatable.", metavar="WHEN=AMOUNT")
    ] = None,
    no_dividends: Annotated[bool, _option("--no-dividends", text="There are no dividends: do not look.")] = False,
    futures: Annotated[bool, _option("--futures", text="The options are on futures.")] = False,
    column: Annotated[
        list[str] | None, _option(text="What a column holds, as in 'Px Bid=bid'. Repeatable.", metavar="YOURS=OURS")
    ] = None,
    vol_unit: Annotated[Literal["decimal", "percent", "bp"] | None, _option(text="The unit of quoted vols.")] = None,
    premium: Annotated[Literal["cash", "coin"] | None, _option(text="The unit of premiums.")] = None,
    strike_scale: Annotated[float | None, _option(text="Multiplies the strikes: 0.01 if they are in cents.")] = None,
    premium_scale: Annotated[
        float | None, _option(text="Multiplies the premiums: 0.01 if they are for 100 shares.")
    ] = None,
    use_last: Annotated[bool, _option("--use-last", text="Fit last trades where there is no live quote.")] = False,
    date_order: Annotated[Literal["mdy", "dmy", "ymd"] | None, _option(text="How to read 01/02/03.")] = None,
    decimal: Annotated[Literal[".", ","] | None, _option(text="The decimal mark.")] = None,
    kind: Annotated[Literal["call", "put"] | None, _option(text="The kind of every option.")] = None,
    vol_type: Annotated[Literal["lognormal", "normal"] | None, _option(text="Black's vols or Bachelier's.")] = None,
    shift: Annotated[
        float | None, _option(text="Added to strikes and forwards that may be zero or below, such as 0.03.")
    ] = None,
    axis: Annotated[
        Literal["strike", "moneyness", "delta", "offset_bp"] | None,
        _by_delta(text="What the numbers along a matrix are."),
    ] = None,
    moneyness: Annotated[Literal["spot", "forward"] | None, _by_delta(text="What moneyness is taken on.")] = None,
    delta_type: Annotated[
        list[str] | None,
        _by_delta(text="spot or forward. Repeat it to change at an expiry, as in 2Y=forward.", metavar="[WHEN=]TYPE"),
    ] = None,
    premium_adjusted: Annotated[
        list[str] | None,
        _by_delta(text="Whether deltas are net of the premium. Repeatable.", metavar="[WHEN=]TRUE|FALSE"),
    ] = None,
    atm: Annotated[
        list[str] | None, _by_delta(text="dns (delta-neutral straddle) or forward. Repeatable.", metavar="[WHEN=]TYPE")
    ] = None,
    strangle: Annotated[list[str] | None, _by_delta(text="market or smile. Repeatable.", metavar="[WHEN=]TYPE")] = None,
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
