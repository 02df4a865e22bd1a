"""Sphinx builds the manual from these pages, and the API reference from the docstrings of the installed package."""

from importlib.metadata import version as installed_version

project = "talweg"
release = installed_version(project)

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3

default_role = "literal"  # docstrings put code in single backticks
autodoc_typehints = "none"
autodoc_member_order = "groupwise"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,_MetadataRequester,dict,tuple,str",  # all but those of these classes
    "exclude-members": ",".join(
        f"set_{method}_request"
        for method in (
            "fit",
            "partial_fit",
            "predict",
            "predict_proba",
            "predict_log_proba",
            "decision_function",
            "score",
        )
    ),
}
napoleon_use_ivar = True


def keep_bars(app, what, name, member, options, lines):
    """Docstrings write norms as |w|, which reStructuredText would take for a substitution."""
    lines[:] = [line.replace("|", "\N{DIVIDES}") for line in lines]


def setup(app):
    app.connect("autodoc-process-docstring", keep_bars)
