"""The cards at the top of a page: whether a surface can be trusted, one question at a time."""

from volweave.arbitrage.verdict import ArbitrageCheck
from volweave.fitting.diagnostics import Diagnostics
from volweave.fitting.result import Fit
from volweave.quotes.ledger import Reason
from volweave.report.html import Level, Verdict
from volweave.report.scales import floored, typical_band
from volweave.report.summary import has_few_usable
from volweave.surface.data import SurfaceData


def _quality(diagnostics: Diagnostics) -> Verdict:
    if not diagnostics.quotes:
        headline, caption = "No new quotes", "This surface was made from another"
    elif (inside := diagnostics.inside_bid_ask) is None:
        headline, caption = f"{100 * diagnostics.rmse:.3f} vol points", "root mean square miss of the quotes"
    else:
        headline, caption = f"{floored(inside, 1):.1f}% inside bid-ask", "of the live, two-sided quotes"
    if diagnostics.is_poor:
        return Verdict("Poor fit", f"{headline} {caption}", "bad")
    return Verdict(headline, caption, "good")


def _arbitrage(check: ArbitrageCheck) -> Verdict:
    if not check:
        return Verdict("Arbitrage found", "; ".join(one.partition(":")[0].rstrip(".") for one in check.findings), "bad")
    if not check.proved:
        return Verdict("No arbitrage found", "by a scan, which is not a proof", "doubtful")
    scope = "within each expiry" if check.calendar_free is None else "at every strike and expiry"
    return Verdict("No arbitrage", f"proved {scope}", "good")


def _points(width: float) -> str:
    return f"{width:.2f}" if width >= 0.1 else f"{max(width, 0.001):.3f}"


def _band(surface: SurfaceData) -> Verdict:
    band = typical_band(surface)
    headline = f"±{_points(band.width)} vol points"
    caption = f"the median 95% band near the money; ±{_points(band.widest)} at most"
    return Verdict(f"Wide: {headline}", caption, "doubtful") if band.is_wide else Verdict(headline, caption, "good")


def _usage(fit: Fit) -> Verdict:
    diagnostics, count = fit.diagnostics, len(fit.surface.coverage.expiries)
    twins, fitted = (diagnostics.reasons.get(reason.text, 0) for reason in (Reason.TWIN, Reason.FITTED))
    others = {"one-sided": diagnostics.used - fitted, "twins": twins}
    others["set aside"] = diagnostics.quotes - diagnostics.used - twins
    caption = f"of {diagnostics.quotes:,}, on {count} {'expiry' if count == 1 else 'expiries'}"
    caption += "".join(f"; {number:,} {name}" for name, number in others.items() if number)
    level: Level = "bad" if has_few_usable(diagnostics) else "good"
    return Verdict(f"{fitted:,} quote{'s' * (fitted != 1)} fitted", caption, level)


def surface_verdicts(fit: Fit) -> list[Verdict]:
    usage = [_usage(fit)] if fit.diagnostics.quotes else []
    return [_quality(fit.diagnostics), _arbitrage(fit.check), _band(fit.surface), *usage]
