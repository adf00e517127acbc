"""Rerun both papers' tables: `runner.run` makes the rows, and `report.markdown` reads them."""
