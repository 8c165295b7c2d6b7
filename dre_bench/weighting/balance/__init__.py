"""How well weights worked: figures, warnings, text and a page."""
