"""Records into snapshots: one underlying at one time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.numerics.arrays import Labels
from volweave.vendors.options import ReadOptions
from volweave.vendors.records import Records
from volweave.vendors.roots import join_roots, ticker
from volweave.vendors.times import given_stamp

SAME_SNAPSHOT, FAR_APART = np.timedelta64(5, "s"), np.timedelta64(14, "m")
RECURRING = 0.2  # the share of repeated contracts beyond which quotes are not one set


def _filled(values: Labels, is_missing: Labels) -> Labels:
    """Rows that are silent go with the rest, where the rest agree."""
    if is_missing.any() and len(stated := pd.unique(values[~is_missing])) == 1:
        return np.where(is_missing, stated[0], values)
    return values


def _is_uniform(values: Labels) -> bool:
    """Most columns of terms are, and this is quicker than listing their values."""
    return bool((values == values[:1]).all())


def _groups(records: Records, keys: Labels) -> Iterator[Records]:
    if not _is_uniform(keys):
        codes, distinct = pd.factorize(keys, sort=True, use_na_sentinel=False)
        if len(distinct) > 1:  # missing dates differ from each other, yet are one group
            return map(records.take, np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1]))
    return iter([records])


def by_underlying(records: Records) -> Iterator[Records]:
    underlying = join_roots(records.columns)
    records = replace(records, columns=records.columns | {"underlying": underlying})
    return _groups(records, _filled(underlying, underlying == ""))


def by_day(records: Records) -> Iterator[Records]:
    return _groups(records, _filled(records["as_of"].astype("M8[D]"), np.isnat(records["as_of"])))


def by_stamp(day: Records) -> Iterator[Records]:
    stamps, which = np.unique(day["as_of"], return_inverse=True)
    return _groups(day, np.append(0, np.cumsum(np.diff(stamps) > SAME_SNAPSHOT))[which])


def by_time(day: Records) -> Iterator[Records]:
    """A day's stamps are separate snapshots if contracts recur, or if a few stand far apart.

    Otherwise they are one: a slow download stamps each row anew.
    """
    if not _is_uniform(day["as_of"]) and len(stamps := np.unique(day["as_of"])) > 1:
        are_apart = np.diff(stamps).min() > FAR_APART and len(day) >= 5 * len(stamps)
        if are_apart or day.contracts().duplicated().mean() > RECURRING:
            return by_stamp(day)
    return iter([day])


def underlying_of(records: Records) -> str:
    """Of one underlying's records, some of which may leave it empty."""
    return max(set(records["underlying"].tolist()))


def stamp_of(records: Records) -> np.datetime64:
    return np.fmax.reduce(records["as_of"])


def _listed(items: list[str]) -> str:
    return ", ".join(items if len(items) <= 8 else [*items[:4], "...", *items[-3:]])


def of_wanted_form(parts: list[Records], options: ReadOptions) -> list[Records]:
    """Of tables that cannot be joined, such as a sheet of FX vols and one of prices, those of the name asked for."""
    wanted = ticker(options.get("underlying") or "")
    forms = {part.form for part in parts if wanted and (part["underlying"] == wanted).any()}
    return [part for part in parts if part.form in forms or not forms or (part["underlying"] == "").all()]


def _of_underlying(records: Records, wanted: str, usual: str | None) -> Records:
    names = {underlying_of(group): group for group in by_underlying(records)}
    if len(names) > 1 and "" in names and np.isnan(names[""]["sign"]).all() and names[""].in_prices:
        del names[""]  # futures and other rows that are no options
    if (name := wanted or usual) and name in names:
        return names[name]
    name, *others = names
    if not others and (not wanted or not name or name.isdigit()):  # a vendor's number may stand for any name
        return names[name]
    asked = f"no {wanted}, only" if wanted else f"{len(names)} underlyings:"
    raise InputError(f"{records['file'][0]} holds {asked} {_listed(list(names))}. Pick one with underlying=.")


def select(records: Records, options: ReadOptions, usual_name: str | None = None) -> Records:
    """The one snapshot that the file holds, or that the options pick."""
    place, records = records["file"][0], _of_underlying(records, ticker(options.get("underlying") or ""), usual_name)
    if len({name or "us" for name in set(records["venue"].tolist())}) > 1:
        raise InputError(f"{place} and {records['file'][-1]} differ in market. Fit them apart, or pass venue=.")
    snapshots = {stamp_of(snapshot): snapshot for day in by_day(records) for snapshot in by_time(day)}
    if len(snapshots) == 1:
        return records
    asked = f"{len(snapshots)} valuation times:"
    if (given := options.get("as_of")) is not None:
        stamp = given_stamp("as_of", given, options.get("date_order"))
        moment = stamp.at(records.venue)
        for unit in ("M8[D]",) if stamp.is_bare else ("M8[D]", "M8[m]", "M8[s]"):
            matches = [found for at, found in snapshots.items() if at.astype(unit) == moment.astype(unit)]
            if len(matches) == 1:
                return matches[0]
        asked = f"no single snapshot at {given}, but"
    unit = "M8[D]" if len({at.astype("M8[D]") for at in snapshots}) == len(snapshots) else "M8[s]"
    times = [str(at.astype(unit)).replace("T", " ") for at in snapshots]
    raise InputError(f"{place} holds {asked} {_listed(times)}. Pick one with as_of=, or use `volweave batch`.")
