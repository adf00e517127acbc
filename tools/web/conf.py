"""Sphinx's settings for the site."""

project = html_title = "stylelab"
extensions = ["myst_nb", "sphinx-mathjax-offline"]
exclude_patterns = ["README.md"]  # The front page includes it.
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"
nb_render_markdown_format = "myst"
suppress_warnings = ["toc.not_included", "myst.header"]

html_theme = "furo"
html_show_copyright = html_copy_source = False
html_static_path = ["static", "../../docs/stored"]
html_css_files = ["course.css"]
html_js_files = ["flip_book.js"]
