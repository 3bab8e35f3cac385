"""The work of one task: fit some days, write their surfaces, and record each result so that a rerun can skip it."""

import hashlib
import json
import math
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from volweave.api.fitting import fit
from volweave.api.queries import fit_of
from volweave.api.shapes import Shape
from volweave.batch.declared import Declared
from volweave.batch.folder import Folder
from volweave.batch.inferred import inferred_rows
from volweave.batch.outputs import Row, standard_grid
from volweave.batch.rates import Evidence, NameAndDay, may_share, own_evidence, with_shared_rate
from volweave.batch.splitting import Piece, explain, options_for, snapshots
from volweave.errors import InputError
from volweave.models.mtgp.shape_prior import ShapePrior
from volweave.quotes.chain import Chain, RateCurve
from volweave.report.scales import typical_band
from volweave.storage.atomic import WriteError, make_folder, write_text
from volweave.storage.surface_file import dumps
from volweave.vendors.conventions import valuation_time
from volweave.vendors.header import is_zero_curve
from volweave.vendors.options import ReadOptions
from volweave.vendors.reader import assemble, quote_tables
from volweave.vendors.records import Records
from volweave.vendors.roots import ticker
from volweave.vendors.tables import Table
from volweave.version import VERSION


@dataclass(frozen=True)
class Job:
    folder: Folder
    options: ReadOptions
    declared: Declared
    calendar_order: bool | None
    chain_days: bool
    curve_files: tuple[Path, ...]
    run: str  # unique to this run
    shape: ShapePrior
    shared_rates: dict[NameAndDay, RateCurve] = field(default_factory=dict)

    def of_days(self, days: list[list[Piece]]) -> Self:
        """The part that one task needs."""
        keys = [(day[0].name, day[0].day) for day in days]
        rates = {key: self.shared_rates[key] for key in keys if key in self.shared_rates}
        return replace(self, declared=self.declared.of_names(name for name, _ in keys), shared_rates=rates)


class LastSurface(NamedTuple):
    """The last surface of a name that fitted."""

    path: Path
    crc32: int


@lru_cache(maxsize=1)
def _curves(paths: tuple[Path, ...], renames: tuple[tuple[str, str], ...], _run: str) -> list[Table]:
    """Read once by each worker. The run is in the cache's key, as a worker may outlive it."""
    return [table for table in quote_tables(list(paths), dict(renames), math.inf) if is_zero_curve(table.header)]


def _fingerprint(chain: Chain, events: list[float] | None, job: Job, earlier: LastSurface | None) -> str:
    """Of all that a surface depends on. Where in its file a chain stands is no part of that."""
    settings = (
        VERSION,
        job.calendar_order,
        job.shape.for_name(chain.underlying),
        events,
        earlier and earlier.crc32,
        chain.timeline.as_of,
        chain.timeline.venue_name,
    )
    market = (
        chain.underlying,
        chain.spot,
        chain.on_futures,
        chain.quoting,
        chain.exercise_is_known,
        chain.carry.dividend_yield,
        chain.carry.declares_dividends,
        chain.carry.rates and chain.carry.rates.is_firm,
    )
    digest = hashlib.sha256(repr((settings, market)).encode())
    rates = vars(chain.carry.rates) if chain.carry.rates else {}
    for name, values in (vars(chain.table) | vars(chain.ledger) | vars(chain.carry) | rates).items():
        if isinstance(values, np.ndarray) and name not in ("file", "row"):
            digest.update(name.encode() + values.tobytes())
    return digest.hexdigest()


def _finished(job: Job, name: str, when: str, fingerprint: str) -> dict[str, Any] | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        result = json.loads(job.folder.result(name, when).read_bytes())
        if (
            result["fingerprint"] == fingerprint
            and zlib.crc32(job.folder.surface(name, when).read_bytes()) == result["crc32"]
        ):
            return result
    return None


def _fit(
    chain: Chain, events: list[float] | None, job: Job, row: Row, earlier: LastSurface | None
) -> tuple[str, dict[str, Any]]:
    """A surface's text, and its result."""
    start, path = time.perf_counter(), job.folder.surface(row["name"], row["date"])
    prior, shape = earlier and earlier.path, Shape(job.shape)
    fitted = fit_of(fit(chain, prior=prior, shape=shape, events=events, calendar_order=job.calendar_order))
    quality = {
        name: getattr(fitted.diagnostics, name) for name in ("quotes", "used", "inside_bid_ask", "rmse", "is_poor")
    }
    text, expiries = dumps(fitted), len(fitted.surface.coverage.expiries)
    row = row | quality | {"status": "fitted", "expiries": expiries, "seconds": time.perf_counter() - start}
    row["path"] = path.relative_to(job.folder.root).as_posix()
    tables: dict[str, Any] = {"grid": standard_grid(fitted), "inferred": inferred_rows(fitted.surface)}
    tables["band"] = typical_band(fitted.surface)
    return text, {"row": row, "crc32": zlib.crc32(text.encode()), **tables}


def _save(job: Job, result: dict[str, Any], text: str | None = None) -> dict[str, Any]:
    """The record goes first and names the old surface too, so that wherever a run stops, the file is known as ours."""
    place = result["row"]["name"], result["row"]["date"]
    record, surface = job.folder.result(*place), job.folder.surface(*place)
    old = zlib.crc32(surface.read_bytes()) if surface.is_file() else None
    make_folder(record.parent)
    write_text(record, json.dumps(result | {"old_crc32": old}), durable=False)
    if text is not None:
        make_folder(surface.parent)
        write_text(surface, text)
    return result


def chain_of(records: Records, name: str, job: Job) -> Chain:
    options = options_for(records, job.options)
    curves = _curves(job.curve_files, tuple((options.get("columns") or {}).items()), job.run)
    if listed := job.declared.dividends.get(ticker(name)):
        chain = assemble(records, {**options, "dividends": listed}, curves)
        if len(chain.carry.dividends):  # a history of past ones does not say that no more will come
            return chain
    return assemble(records, options, curves)


def _evidence(day: list[Piece], job: Job) -> Evidence | None:
    """From the day's first snapshot. It is recorded, so that a rerun need not find it again."""
    chain = chain_of(next(snapshots(day)), day[0].name, job)
    if not may_share(day[0].name, chain):
        return None
    record, fingerprint = job.folder.evidence(day[0].name, day[0].day), _fingerprint(chain, None, job, None)
    with suppress(OSError, ValueError, KeyError, TypeError):
        recorded = json.loads(record.read_bytes())[fingerprint]
        return recorded and Evidence(*recorded)
    evidence = own_evidence(chain)
    make_folder(record.parent)
    write_text(record, json.dumps({fingerprint: evidence}), durable=False)
    return evidence


def gather_evidence(days: list[list[Piece]], job: Job) -> dict[NameAndDay, Evidence]:
    found = {}
    for day in days:
        try:
            if evidence := _evidence(day, job):
                found[day[0].name, day[0].day] = evidence
        except WriteError:
            raise
        except Exception:  # its fit will fail in the same way, and report it
            continue
    return found


def _snapshot(
    records: Records, job: Job, row: Row, earlier: LastSurface | None, rate: RateCurve | None
) -> dict[str, Any]:
    try:
        chain = chain_of(records, row["name"], job)
        if rate and may_share(row["name"], chain):
            chain = with_shared_rate(chain, rate)
        events = job.declared.events_of(row["name"], chain)
        fingerprint = _fingerprint(chain, events, job, earlier)
        if result := _finished(job, row["name"], row["date"], fingerprint):
            return result | {"row": result["row"] | {"status": "unchanged"}}
        text, result = _fit(chain, events, job, row, earlier)
    except Exception as error:  # one bad chain must not stop the rest
        return _save(job, {"row": row | {"status": "failed", "error": explain(error)}})
    return _save(job, result | {"fingerprint": fingerprint}, text)


def dated(day: list[Piece], job: Job) -> Iterator[tuple[Records, str]]:
    """Each snapshot with its file's name, which has the time unless that is the close."""
    seen: dict[str, int] = {}
    for records in snapshots(day):
        as_of = valuation_time(records, day[0].name, options_for(records, job.options), [])
        is_close = as_of is not None and as_of == records.venue.close_on(as_of)
        when = day[0].day if is_close or as_of is None else str(as_of.astype("M8[s]")).replace(":", "")
        seen[when] = seen.get(when, 0) + 1  # two downloads over one weekend share Friday's close
        yield records, when if seen[when] == 1 else f"{when}_{seen[when]}"


def failed_row(day: list[Piece], error: Exception) -> Row:
    return {"name": day[0].name, "date": day[0].day, "status": "failed", "error": explain(error)}


def warm_up() -> None:
    """Sending this to a worker makes it import all that a fit needs."""


def fit_days(days: list[list[Piece]], job: Job, earlier: LastSurface | None) -> tuple[list[Row], LastSurface | None]:
    rows = []
    for day in days:
        rate = job.shared_rates.get((day[0].name, day[0].day))
        try:
            for records, when in dated(day, job):
                result = _snapshot(records, job, {"name": day[0].name, "date": when}, earlier, rate)
                rows.append(result["row"])
                if job.chain_days and "crc32" in result:
                    earlier = LastSurface(job.folder.surface(day[0].name, when), result["crc32"])
        except WriteError:  # such as a full disk, which would fail every chain
            raise
        except InputError as error:
            rows.append(_save(job, {"row": failed_row(day, error)})["row"])
    return rows, earlier
