"""The settings with which Sphinx builds the manual as a site."""

project = html_title = "benchctl"
extensions = ["myst_parser"]
html_theme = "furo"
html_show_copyright = False
# Headings get the anchors that they have on GitHub, so that each link works in both places.
myst_heading_anchors = 3
