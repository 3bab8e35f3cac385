"""The page's figures of one surface, each on its own, for `Surface.plot_smile` and its kin."""

import numpy as np
import plotly.graph_objects as go

from volweave.fitting.result import Fit
from volweave.report import maps, terms
from volweave.report.marks import marked_quotes, page_expiries
from volweave.report.residuals import residuals as residuals_of
from volweave.report.smiles import densities
from volweave.report.smiles import smiles as smiles_of


def smiles(fit: Fit, *expiries: float) -> go.Figure:
    quotes = marked_quotes(fit)
    return smiles_of(fit, quotes, np.array(expiries) if expiries else page_expiries(fit, quotes)).with_menu()


def density(fit: Fit, *expiries: float) -> go.Figure:
    return densities(fit.surface, np.array(expiries) if expiries else fit.surface.coverage.expiries).with_menu()


def residuals(fit: Fit) -> go.Figure:
    return residuals_of(fit, marked_quotes(fit))


def term_structure(fit: Fit) -> go.Figure:
    return terms.term_structure(fit.surface)


def local_vol(fit: Fit) -> go.Figure:
    return maps.local_vol(fit.surface)


def uncertainty(fit: Fit) -> go.Figure:
    return maps.uncertainty(fit.surface)


def surface(fit: Fit) -> go.Figure:
    return maps.sheet(fit.surface)
