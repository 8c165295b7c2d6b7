"""HTML pages from the package's templates. Every inserted value is escaped."""

import jinja2

templates = jinja2.Environment(loader=jinja2.PackageLoader("dre_bench", "."), autoescape=True, trim_blocks=True)
