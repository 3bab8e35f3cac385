"""The saved surface: versioned JSON of its data, its diagnostics and its posterior."""

import json
import os
import zlib
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from volweave.errors import InputError
from volweave.fitting.diagnostics import Diagnostics
from volweave.fitting.result import Fit, Mark, Origin
from volweave.market.curves import HORIZON, Curves
from volweave.market.observations import Coverage
from volweave.models.mtgp.posterior import Posterior
from volweave.models.mtgp.shape_prior import ShapePrior
from volweave.numerics.arrays import Floats
from volweave.numerics.bsplines import Basis
from volweave.quotes.quoting import Quoting
from volweave.quotes.timeline import Timeline
from volweave.quotes.venues import VENUES
from volweave.storage.atomic import write_text
from volweave.storage.codec import decode, encode
from volweave.storage.envelope import Envelope
from volweave.storage.migrations import upgrade
from volweave.surface.band import COLUMNS, Band
from volweave.surface.data import SurfaceData
from volweave.surface.inferred import CarryErrors, Dividend, Event
from volweave.surface.joint_error import JointError
from volweave.surface.spline import VarianceSpline

VERSION = 2
_ENVELOPE = Envelope(
    "surface",
    VERSION,
    largest=100_000_000,
    how_to_make="Make one with `volweave fit FILE -o surface.json`.",
    how_to_mend="Restore it, or fit the quotes again.",
)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return (np.datetime_as_string(value) if value.dtype.kind == "M" else value).tolist()
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    return str(value) if isinstance(value, np.datetime64) else value


def _compact(body: dict[str, Any]) -> str:
    return json.dumps(body, separators=(",", ":"), sort_keys=True, allow_nan=False)


def _surface_body(surface: SurfaceData, error: JointError | None) -> dict[str, Any]:
    """What a person might read is plain numbers. The band's table and the posterior are long, so they are packed."""
    body = {name: _plain(getattr(surface, name)) for name in ("curves", "timeline", "coverage", "calendar_order")}
    packed: dict[str, object] = {"band": surface.band, "error": error}
    packed |= {"carry_errors": surface.carry_errors, "dividends": surface.dividends, "events": surface.events}
    return body | {"model": _plain(surface.variance), "quoting": encode(surface.quoting)} | encode(packed)


def _body(fit: Fit) -> dict[str, Any]:
    packed: dict[str, object] = {"account": fit.diagnostics, "posterior": fit.posterior}
    packed |= {"marks": fit.marks, "inherited_shape": fit.inherited_shape}
    body = _surface_body(fit.surface, fit.error) | encode(packed)
    if origin := fit.origin:
        body["origin"] = _surface_body(origin.surface, origin.error) | {"last_spot": origin.last_spot}
    return body


def dumps(fit: Fit) -> str:
    if not isinstance(fit.surface.variance, VarianceSpline):
        method = fit.diagnostics.method
        raise InputError(
            f"This {method!r} surface is unrepaired, so it cannot be saved. Fit it with arbitrage_free=True."
        )
    body = _compact(_body(fit))
    checksum = zlib.crc32(body.encode())
    return f'{{"format":"{_ENVELOPE.format}","version":{VERSION},"crc32":{checksum},"surface":{body}}}\n'


def save(fit: Fit, path: str | os.PathLike[str]) -> None:
    write_text(path, dumps(fit))


def _array(values: object, shape: tuple[int, ...] | None = None, *, least: int = 1, rising: bool = False) -> Floats:
    array = np.array(values, float)
    is_shaped = array.shape == shape if shape else array.ndim == 1 and len(array) >= least
    if not (is_shaped and (np.abs(array) < 1e15).all()) or (rising and not (np.diff(array) > 0).all()):
        raise ValueError("an array has the wrong shape, order or values")
    return array


def _whole_time(values: object) -> Floats:
    times = _array(values, rising=True)
    if times[0] != 0 or times[-1] != HORIZON:
        raise ValueError("a curve does not span all times")
    return times


def _curves(saved: dict[str, Any]) -> Curves:
    times, ex_dates = _whole_time(saved["times"]), _array(saved["dividend_times"], least=0)
    if not (ex_dates > 0).all() or (np.diff(ex_dates) < 0).any() or not saved["gap_closes"] > 0:
        raise ValueError("a time is out of order")
    return Curves(
        times,
        _array(saved["log_forward"], times.shape),
        _array(saved["log_discount"], times.shape),
        ex_dates,
        _array(saved["dividends"], ex_dates.shape),
        bool(saved["on_futures"]),
        float(saved["spot_gap"]),
        float(saved["gap_closes"]),
    )


def _spline(saved: dict[str, Any]) -> VarianceSpline:
    basis, times = Basis(_array(saved["basis"]["knots"], least=3, rising=True)), _array(saved["times"], rising=True)
    clock, coefficients = _whole_time(saved["clock_times"]), _array(saved["coefficients"], (len(times), basis.size))
    if not 0 < times[0] <= times[-1] < HORIZON:
        raise ValueError("a node's time is out of range")
    readings = _array(saved["clock_readings"], clock.shape)
    return VarianceSpline(basis, times, coefficients, float(saved["tail_rate"]), clock, readings)


def _band(saved: dict[str, Any]) -> Band:
    band = decode(Band, saved)
    expiries = _array(band.expiries, rising=True)
    return Band(expiries, _array(band.total_vols, expiries.shape), _array(band.table, (2 * len(expiries) - 1, COLUMNS)))


def _timeline(saved: dict[str, Any]) -> Timeline:
    if saved["venue_name"] not in VENUES:
        raise ValueError("the venue is unknown")
    as_of = saved["as_of"] and np.datetime64(saved["as_of"], "ms")
    return Timeline(as_of, saved["venue_name"], np.array(saved["settlements"], "M8[ms]"))


def _surface(saved: dict[str, Any]) -> SurfaceData:
    """Compiled loops trust their arrays, so the shapes of those that they read are checked."""
    quoted = _array(saved["coverage"]["expiries"], rising=True)
    return SurfaceData(
        _spline(saved["model"]),
        _band(saved["band"]),
        _curves(saved["curves"]),
        _timeline(saved["timeline"]),
        Coverage(quoted, *(_array(saved["coverage"][side], quoted.shape) for side in ("lowest", "highest"))),
        bool(saved["calendar_order"]),
        decode(CarryErrors | None, saved["carry_errors"]),
        decode(list[Dividend], saved["dividends"]),
        decode(list[Event], saved["events"]),
        decode(Quoting, saved["quoting"]),
    )


def _origin(saved: dict[str, Any]) -> Origin:
    surface, last_spot = _surface(saved), saved["last_spot"] and tuple(_array(saved["last_spot"], (2,)).tolist())
    return Origin(surface, replace(decode(JointError, saved["error"]), band=surface.band), last_spot)


def _rebuild(saved: dict[str, Any]) -> Fit:
    surface, origin = _surface(saved), _origin(saved["origin"]) if "origin" in saved else None
    posterior, error = decode(Posterior | None, saved["posterior"]), decode(JointError | None, saved["error"])
    # Its band is the surface's own, whose shape has been checked.
    error = error and replace(error, band=surface.band)
    marks, shape = decode(tuple[Mark, ...], saved["marks"]), decode(ShapePrior | None, saved["inherited_shape"])
    return Fit(surface, decode(Diagnostics, saved["account"]), posterior, error, marks, shape, origin)


def is_surface_file(path: Path) -> bool:
    return _ENVELOPE.matches(path)


def load(path: str | os.PathLike[str], *, to_check: bool = False) -> Fit:
    """Read a surface and prove it again. With `to_check`, one that fails its proof is returned, to show why."""
    with _ENVELOPE.opened(path) as document:
        fit = _rebuild(upgrade(document["surface"], document["version"]))
        with np.errstate(all="ignore"):
            is_clean = bool(fit.check)
        if to_check and not is_clean:
            return fit
        if zlib.crc32(_compact(document["surface"]).encode()) != document["crc32"]:
            raise ValueError("its checksum does not match")
    if not is_clean:
        raise InputError(f"{Path(path).name} is damaged: it fails its no-arbitrage proof. {_ENVELOPE.how_to_mend}")
    return fit
