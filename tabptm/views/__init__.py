"""Simple models of a table, and their blend. The names here are for a view of your own."""

from tabptm.tables.targets import Task
from tabptm.views.catalog import VIEW_NAMES
from tabptm.views.kernel_views import fit_kernel_view
from tabptm.views.problem import Fit, FitView, Problem, View

__all__ = ["VIEW_NAMES", "Fit", "FitView", "Problem", "Task", "View", "fit_kernel_view"]
