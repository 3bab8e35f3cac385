"""Vendors' layouts, declared as data. To add a vendor, add a `Layout`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from volweave.quotes.dates import DateOrder

# Our name for each field, then the spellings understood in any table, best first.
_SPELLINGS = {
    "symbol": "optionsymbol contractsymbol occsymbol osisymbol instrumentname optionticker contractname contractid "
    "optioncode optionroot option contract instrument osi occ opra symbol ticker",
    "label": "description optionname seriesname series name label security identifier code calls puts",
    "underlying": "underlyingsymbol underlyingticker underlying ticker symbol actsymbol pair currencypair ccypair "
    "swaptenor",
    "root": "root rootsymbol optionroot optionclass tradingclass",
    "as_of": "asof quotedatetime quotetimestamp quotetimeinlong snapshottime timestamp datetime asofdate "
    "quotedate valuationdate pricingdate datadate eoddate datepulled snapshotdate date tradedate",
    "time": "quotetime timeofday time",
    "milliseconds": "msofday",  # since midnight
    "expiry": "expiry expirydatetime expiration expirydate expirationdate expiredate expirdate expdate exdate "
    "expirydt expires maturitydate maturity exp tenor",
    "years": "years t tau ttm tte texp timetomaturity timetoexpiry yearstoexpiry",
    "days": "days dte daystoexpiry daystoexpiration daystomaturity",
    "strike": "strike strikeprice strikepx strikepr exerciseprice strikes k",
    "kind": "kind optiontype callput putcall cpflag cp pc right opttype optiontyp contracttype type flag",
    "bid": "bid bidprice bestbid bidpx pxbid bideod closebid bid1545",
    "ask": "ask askprice bestask bestoffer offer offerprice askpx pxask askeod closeask ask1545",
    "price": "price optionprice mid midprice midpoint settle settlement settlementprice settleprice settlepr "
    "mark markprice premium",
    "last": "last lastprice lastsale lasttradeprice ltp close",
    "vol": "iv impliedvol impliedvolatility implvolatility midvol midiv ivmid markiv volatility sigma vol "
    "blackvol lognormalvol ivpct volpct",
    "bid_vol": "bidvol bidiv ivbid volbid",
    "ask_vol": "askvol askiv ivask volask",
    "normal_vol": "normalvol normalvolatility normvol nvol bpvol volbp volbps bachelier bacheliervol normalvolbp "
    "normalvolbps normalvolpct normaliv impliednormalvol",
    "forward": "forward fwd forwardprice futuresprice futureprice impfwd f",
    "discount": "discount discountfactor df",
    "spot": "spot spotprice underlyingprice underlyinglast underlyingclose stockprice undprice indexprice "
    "underlyingvalue",
    "spot_bid": "underlyingbid",
    "spot_ask": "underlyingask",
    "exercise": "exercise exercisestyle exercisetype style",
    "settles_at_open": "amsettlement",
    "class_settles_at_open": "amsetflag",
    "is_weekly": "expiryindicator",
    "special_settlement": "ssflag nonstandard isnonstandard",
    "contract_size": "contractsize",
    "traded": "",  # a volume, where contracts that did not trade at the close settle at a model's price
    # The rest count only in a table that has no strike.
    "log_moneyness": "logmoneyness lnkf logkf",
    "forward_moneyness": "forwardmoneyness fwdmoneyness kf",
    "spot_moneyness": "spotmoneyness ks",
    "moneyness": "moneyness moneynesspct strikepct relativestrike",
    "delta": "delta deltapct pillar",
    "offset_bp": "offsetbp offsetbps strikeoffsetbp strikeoffsetbps",
    "grid_label": "gridlabel",
    "delta_type": "deltatype deltaconvention",
    "premium_adjusted": "premiumadjusted premiumincluded",
    "atm": "atmtype atmconvention atm",
    "strangle": "strangletype strangleconvention strangle",
    **{
        name: " ".join(stem + tail for stem in stems.split() for tail in ("", "pct", "cc", "ccpct"))
        for name, stems in (
            ("domestic_rate", "domesticrate ratedom rdom rd rate"),
            ("foreign_rate", "foreignrate ratefor rfor dividendyield rf"),
        )
    },
}
SPELLINGS = {name: spellings.split() for name, spellings in _SPELLINGS.items()}
VOL_FIELDS = ("vol", "bid_vol", "ask_vol")
VALUE_FIELDS = ("bid", "ask", "price", "last", *VOL_FIELDS, "normal_vol")
QUOTED_FIELDS = ("symbol", "label", *VALUE_FIELDS)
# What may place a vol in the strike's stead. A matrix's "grid_label" could be any of them, or a strike.
AXES = ("log_moneyness", "forward_moneyness", "spot_moneyness", "moneyness", "delta", "offset_bp", "grid_label")
GRID_FIELDS = ("delta_type", "premium_adjusted", "atm", "strangle", "domestic_rate", "foreign_rate")


@dataclass(frozen=True)
class Layout:
    """How one vendor departs from the common spellings. Columns are written as `normalise` leaves them."""

    name: str
    signature: str = ""  # columns that together identify it
    columns: Mapping[str, str] = field(default_factory=dict)  # field: its spellings here; "" to ignore the field
    venue: str | None = None
    exercise: str | None = None
    us_listed: bool = False  # so that the root or ticker tells the exercise style
    on_futures: bool = False
    premium_in_coin: bool = False
    strike_divisor: float = 1.0
    date_order: DateOrder | None = None
    stamp_is_download_time: bool = False  # so that one outside the session stands for the last close
    delay: int = 0  # minutes by which the quotes are older than such a stamp
    before_close: int = 0  # minutes by which the quotes of a bare date precede its close
    stamps_each_quote: bool = False  # with its last change, so that the latest stamp is the time of them all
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
CBOE = Layout(
    "Cboe quote table",
    "expirationdate calls puts strike",
    us_listed=True,
    stamp_is_download_time=True,
    delay=15,
    title=r"\| *(?:last: *)?(?P<spot>\d[\d.,]*) *\|[^\n]*\s+(?:date: *)?(?P<as_of>[^\n]+?) *(?:\| *bid|[|\s]*\Z)",
)
DATASHOP = Layout("Cboe DataShop", "underlyingsymbol quotedatetime root optiontype", us_listed=True, date_order="mdy")
ORATS = Layout(
    "ORATS",
    "expirdate cbidpx pbidpx",
    # An index has its own column, as its stock price is each expiry's forward.
    {"spot": "spotpx spotprice", "spot_bid": "stkpx stockprice", "spot_ask": "stkpx stockprice", "days": ""}
    | {"settles_at_open": "expirytod"},
    us_listed=True,
    date_order="mdy",
    before_close=14,
)
THETADATA = Layout(
    "ThetaData",
    "strike right bidexchange bidcondition",
    {"as_of": "timestamp created date", "price": ""},
    us_listed=True,
    stamp_is_download_time=True,
    stamps_each_quote=True,
)
BHAVCOPY = Layout(
    "NSE bhavcopy",
    "tckrsymb xprydt strkpric optntp",
    {"underlying": "tckrsymb", "as_of": "traddt", "expiry": "xprydt", "strike": "strkpric", "kind": "optntp"}
    | {"price": "sttlmpric", "last": "clspric", "spot": "undrlygpric", "traded": "ttltradgvol"},
    venue="india",
    exercise="european",
)
SWAPTIONS = Layout("swaption cube", "expiry tenor offsetbp", {"underlying": "tenor"})  # the tenor is the swap's
LAYOUTS = (
    CBOE,
    replace(CBOE, signature="calls puts lastsale openint"),
    DATASHOP,
    replace(
        DATASHOP,
        signature="underlyingsymbol quotedate bideod askeod",
        columns={"spot_bid": "underlyingbideod", "spot_ask": "underlyingaskeod"},
    ),
    replace(
        DATASHOP,
        signature="underlyingsymbol quotedate bid1545 ask1545",
        columns={"spot": "activeunderlyingprice1545", "spot_bid": "underlyingbid1545", "spot_ask": "underlyingask1545"},
        before_close=15,
    ),
    Layout(
        "Cboe JSON",
        "option theo timestamp",
        {"spot": "currentprice", "underlying": ""},
        us_listed=True,
        stamp_is_download_time=True,
        delay=15,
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
    Layout(
        "Yahoo",
        "strike quoteregularmarketprice",
        {"spot": "quoteregularmarketprice", "as_of": "quoteregularmarkettime"}
        | {"underlying": "underlyingsymbol quotesymbol"},
        us_listed=True,
        stamp_is_download_time=True,
    ),
    Layout("yfinance", "impliedvolatility openinterest contracttype ticker", us_listed=True),
    Layout(
        "Schwab or TD Ameritrade",
        "putcall quotetimeinlong expirationdate",
        {"symbol": "symbol", "underlying": ""},
        us_listed=True,
        stamps_each_quote=True,
    ),
    Layout(
        "thinkorswim",
        "exp strike bx ax",
        us_listed=True,
        date_order="mdy",
        stamp_is_download_time=True,
        title=r"quote for (?P<underlying>[^\s|]+) on (?P<as_of>[^\n|]+)(?:[\s\S]*?\nlast\|.*\s+(?P<spot>\d[\d.,]*))?",
    ),
    Layout(
        "Polygon",
        "detailsticker detailsstrikeprice",
        {"symbol": "detailsticker", "as_of": "lastquotelastupdated daylastupdated", "underlying": ""}
        | {"last": "lasttradeprice dayclose", "spot": "underlyingassetprice underlyingassetvalue"}
        | {"contract_size": "detailssharespercontract", "vol": ""},
        us_listed=True,
        stamps_each_quote=True,
    ),
    Layout(
        "Tradier",
        "rootsymbol biddate askdate",
        {"as_of": "askdate"},
        us_listed=True,
        stamps_each_quote=True,
    ),
    ORATS,
    replace(ORATS, signature="expirdate callbidprice putbidprice"),
    replace(THETADATA, signature="root msofday strike right", strike_divisor=1000),
    THETADATA,
    Layout("OpenBB", "underlyingsymbol contractsymbol optiontype dte", {"days": ""}),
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
        venue="india",
        exercise="european",
        file_name=r"-ED-(?P<underlying>.+)-(?P<expiry>\d{1,2}-[a-z]{3}-\d{4})",
    ),
    Layout(
        "NSE option-chain API",
        "strikeprice changeinopeninterest underlyingvalue",
        {"bid": "bidprice buyprice1", "ask": "askprice sellprice1"},
        venue="india",
        exercise="european",
    ),
    BHAVCOPY,
    replace(BHAVCOPY, signature="expirydt strikepr optiontyp settlepr", columns={"traded": "contracts"}),
    Layout(
        "Barchart futures options",
        "strike premium openint time",
        {"price": "", "time": ""},
        venue="nymex",
        exercise="american",
        on_futures=True,
    ),
    SWAPTIONS,
    replace(SWAPTIONS, signature="expiry tenor normalvol"),
    Layout(
        "bid and ask vols",
        "texp fwd bid ask",
        {"bid_vol": "bid", "ask_vol": "ask", "bid": "", "ask": ""},
        exercise="european",
    ),
)
OWN = Layout("volweave table")
COMMON = Layout("common column names")


@lru_cache(maxsize=1024, typed=True)
def normalise(column: str) -> str:
    """Lower case, letters and digits only."""
    return re.sub(r"[\W_]", "", str(column).lower())


def recognise(header: Sequence[str]) -> Layout:
    columns = set(map(normalise, header))
    fallback = OWN if {"expiry", "strike", "kind"} <= columns else COMMON
    return next((layout for layout in LAYOUTS if columns >= set(layout.signature.split())), fallback)
