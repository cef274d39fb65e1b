"""An HTML report, parsed."""

import re
from html.parser import HTMLParser

from faultwright.reports import html


class Page(HTMLParser):
    def __init__(self, *runs, printed=None):
        super().__init__()
        self.elements, self._texts, self.source = [], [], html.render(runs, printed).decode()
        self.feed(self.source.replace(html.stylesheet(), ""))
        self.text = " ".join("".join(self._texts).split())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        self._texts.append(" " if tag in ("td", "th", "dd") else "")

    def handle_data(self, data):
        self._texts.append(data)

    def shape(self):
        return [(tag, list(attributes)) for tag, attributes in self.elements]

    def classes(self, tag=None):
        """Of every element, or of those with this tag."""
        chosen = (each for name, each in self.elements if tag in (None, name))
        return {word for each in chosen for word in each.get("class", "").split()}

    def marks(self):
        """By entity, the titles of the marks on its plot that credit the referee."""
        plots = re.findall(r'aria-label="Readings of (.*?)">(.*?)<svg viewBox', self.source, re.DOTALL)
        return {name: re.findall(r'<path class="detected"[^>]*><title>(.*?)<', svg) for name, svg in plots}
