"""Vendors' layouts, declared as data. To add a vendor, add a `Layout`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from volweave.quotes.dates import DateOrder

# Our name for each field, then the spellings understood in any table, best first.
_SPELLINGS = {
    "symbol": "optionsymbol contractsymbol occsymbol osisymbol instrumentname optionticker contractname contractid "
    "optionroot option contract instrument osi occ symbol ticker",
    "underlying": "underlyingsymbol underlyingticker underlying ticker symbol actsymbol",
    "root": "root rootsymbol optionroot optionclass tradingclass",
    "as_of": "asof quotedatetime quotetimestamp quotetimeinlong snapshottime timestamp datetime asofdate "
    "quotedate valuationdate pricingdate datadate datepulled snapshotdate date tradedate",
    "time": "quotetime timeofday time",
    "expiry": "expiry expirydatetime expiration expirydate expirationdate expiredate expdate exdate expirydt expires "
    "maturitydate maturity exp tenor",
    "years": "years t tau ttm tte texp timetomaturity timetoexpiry yearstoexpiry",
    "days": "days dte daystoexpiry daystoexpiration daystomaturity",
    "strike": "strike strikeprice strikepx strikepr exerciseprice strikes k",
    "kind": "kind optiontype callput putcall cpflag cp pc right opttype optiontyp contracttype type flag",
    "bid": "bid bidprice bestbid bidpx pxbid bideod bid1545",
    "ask": "ask askprice bestask bestoffer offer offerprice askpx pxask askeod ask1545",
    "price": "price optionprice mid midprice settle settlement settlementprice settleprice settlepr mark markprice "
    "premium",
    "last": "last lastprice lastsale lasttradeprice ltp close",
    "vol": "iv impliedvol impliedvolatility implvolatility midvol midiv ivmid markiv volatility sigma vol",
    "bid_vol": "bidvol bidiv ivbid volbid",
    "ask_vol": "askvol askiv ivask volask",
    "forward": "forward fwd forwardprice futuresprice futureprice f",
    "discount": "discount discountfactor df",
    "spot": "spot spotprice underlyingprice underlyinglast underlyingclose stockprice undprice indexprice",
    "exercise": "exercise exercisestyle style",
    "settles_at_open": "amsettlement",
    "class_settles_at_open": "amsetflag",
    "is_weekly": "expiryindicator",
    "special_settlement": "ssflag nonstandard",
    "contract_size": "contractsize",
}
SPELLINGS = {name: spellings.split() for name, spellings in _SPELLINGS.items()}
QUOTED_FIELDS = ("symbol", "bid", "ask", "price", "last", "vol", "bid_vol", "ask_vol")


@dataclass(frozen=True)
class Layout:
    """How one vendor departs from the common spellings. Columns are written as `normalise` leaves them."""

    name: str
    signature: str = ""  # columns that together identify it
    columns: Mapping[str, str] = field(default_factory=dict)  # field: its spellings here; "" to ignore the field
    calls_left_of_strike: bool = False  # and puts to the right, under the same names
    venue: str | None = None
    exercise: str | None = None
    us_listed: bool = False  # so that the root or ticker tells the exercise style
    on_futures: bool = False
    premium_in_coin: bool = False
    strike_divisor: float = 1.0
    date_order: DateOrder | None = None
    stamp_is_download_time: bool = False
    stamp_is_utc: bool = False
    title: str = ""  # a pattern over the title's cells, joined by "|", with the groups `spot` and `as_of`
    file_name: str = ""  # a pattern over the file's name, with the groups `underlying` and `expiry`


DERIBIT = Layout(
    "Deribit",
    "instrumentname markprice",
    {
        "as_of": "timestamp creationtimestamp",
        "bid": "bidprice bestbidprice",
        "ask": "askprice bestaskprice",
        "forward": "underlyingprice futuresprice underlying",
        "spot": "indexprice estimateddeliveryprice",
        "underlying": "",
        "kind": "",
        "price": "price",
    },
    venue="crypto",
    exercise="european",
    premium_in_coin=True,
)
LAYOUTS = (
    Layout(
        "Cboe quote table",
        "expirationdate calls puts strike",
        {"symbol": "calls puts"},
        calls_left_of_strike=True,
        us_listed=True,
        stamp_is_download_time=True,
        title=r"\| *(?:last: *)?(?P<spot>\d[\d.,]*) *\|[^\n]*\s+(?:date: *)?(?P<as_of>[^\n]+?) *\| *bid",
    ),
    Layout(
        "Cboe JSON",
        "option theo timestamp",
        {"spot": "currentprice", "underlying": ""},
        us_listed=True,
        stamp_is_download_time=True,
        stamp_is_utc=True,
    ),
    Layout(
        "OptionMetrics IvyDB",
        "exdate cpflag strikeprice",
        {"underlying": "ticker secid", "forward": ""},
        us_listed=True,
        strike_divisor=1000,
    ),
    Layout(
        "optionsDX",
        "quotedate expiredate cbid pbid",
        {"as_of": "quotereadtime quotedate"},
        venue="us",
        file_name=r"(?:^|/)(?!data|chain|quote|panel|opt|file|test)(?P<underlying>[a-z]{1,5})_(?:eod|\d{4}-?\d\d)[^/]*$",
    ),
    Layout(
        "iVolatility",
        "optionexpiration callput",
        {"expiry": "optionexpiration", "spot": "stockpriceclose", "forward": "", "price": ""},
        us_listed=True,
        date_order="mdy",
    ),
    Layout("historicaloptiondata", "optionroot quotedate underlyinglast", us_listed=True, date_order="mdy"),
    Layout("yfinance", "impliedvolatility openinterest contracttype ticker", us_listed=True),
    Layout("TD Ameritrade", "putcall quotetimeinlong expirationdate", {"underlying": ""}, us_listed=True),
    Layout(
        "Bybit",
        "symbol bid1price ask1price",
        {
            "as_of": "time timestamp",
            "time": "",
            "bid": "bid1price",
            "ask": "ask1price",
            "price": "",
            "forward": "underlyingprice",
            "spot": "indexprice",
        },
        venue="crypto",
        exercise="european",
    ),
    DERIBIT,
    replace(DERIBIT, signature="instrumentname markiv"),
    Layout(
        "NSE option chain",
        "chnginoi ltp strike",
        calls_left_of_strike=True,
        venue="india",
        exercise="european",
        file_name=r"-ED-(?P<underlying>.+)-(?P<expiry>\d{1,2}-[a-z]{3}-\d{4})",
    ),
    Layout(
        "Barchart futures options",
        "strike premium openint time",
        {"price": "", "time": ""},
        venue="nymex",
        exercise="american",
        on_futures=True,
    ),
    Layout(
        "bid and ask vols",
        "texp fwd bid ask",
        {"bid_vol": "bid", "ask_vol": "ask", "bid": "", "ask": ""},
        exercise="european",
    ),
)
OWN = Layout("volweave table")
COMMON = Layout("common column names")


def normalise(column: str) -> str:
    """Lower case, letters and digits only."""
    return re.sub(r"[\W_]", "", str(column).lower())


def recognise(header: Sequence[str]) -> Layout:
    columns = set(map(normalise, header))
    fallback = OWN if {"expiry", "strike", "kind"} <= columns else COMMON
    return next((layout for layout in LAYOUTS if columns >= set(layout.signature.split())), fallback)
