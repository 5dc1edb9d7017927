"""Users' text stays text, in HTML, SVG and Markdown."""

import base64
import html
import random
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import raytab
from raytab.report import write_report, write_study_report
from raytab.report.text import clip, markdown, visible, width
from raytab.support.folders import Folder
from tests.report.results import HOSTILE, LABEL, crowded, failed, study_with

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
SHORT = "_<b>|$\\x$\n#\x01\u202e*a*患"  # short enough not to be clipped


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text, self.images = [], "", []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, [name for name, _ in attributes]))
        if tag == "img":
            source = dict(attributes)["src"].removeprefix("data:image/svg+xml;base64,")
            self.images.append(ElementTree.fromstring(base64.b64decode(source)))

    def handle_data(self, data):
        self.text += data


def pages(name, folder):
    write_report(crowded(name), Folder.at(folder / "audit"))
    write_study_report(study_with(name), Folder.at(folder / "study"))
    raytab.compare({name: crowded(name), "other": failed()}, out=folder / "compare")
    texts = {path.relative_to(folder): path.read_text(encoding="utf-8") for path in folder.glob("*/*.[hm]*")}
    return {str(path): Page(MARKDOWN.render(text) if path.suffix == ".md" else text) for path, text in texts.items()}


def test_a_hostile_name_adds_no_element_to_any_page_and_is_shown_as_it_is(tmp_path):
    plain, hostile = pages("plain", tmp_path / "plain"), pages(SHORT, tmp_path / "hostile")
    assert len(hostile) == 5
    for name, page in hostile.items():
        assert page.tags == plain[name].tags, name
        assert visible(SHORT) in page.text and "\u202e" not in page.text and LABEL not in page.text
    for name in ("audit/report.html", "study/report.html"):
        assert any(visible(SHORT) in "".join(image.itertext()) for image in hostile[name].images)
    # These come from the real audit's file and column.
    assert HOSTILE in hostile["audit/report.html"].text and HOSTILE[:60] in hostile["compare/compare.html"].text
    assert not any("onerror" in attributes for page in hostile.values() for _, attributes in page.tags)


def test_markdown_shows_any_text_as_it_is():
    rng = random.Random(0)
    parts = [*"\\`*_[]()<>&|~$#!-+=.:@ \n1a", "<b>", "&amp;", "1. ", "    ", "---", HOSTILE]
    for _ in range(300):
        text = "".join(rng.choices(parts, k=rng.randint(1, 8)))
        shown = html.escape(visible(text).strip(), quote=False).replace('"', "&quot;")
        escaped = markdown(text)
        for source, tag in ((escaped, "p"), (f"- {escaped}", "li"), (f"| a |\n|---|\n| {escaped} |", "td")):
            assert not shown or f"<{tag}>{shown}</{tag}>" in MARKDOWN.render(source).replace("\u2060", ""), text


@pytest.mark.parametrize("text", ["@someone", "a@example.org", "#12", ":smile:", "www.example.org", "https://x.org"])
def test_markdown_breaks_what_github_would_link(text):
    assert text not in markdown(text)


@pytest.mark.parametrize("letter", "iW患")
def test_clipping_keeps_both_ends_and_counts_wide_letters(letter):
    clipped = clip(f"start{letter * 500}end", 40)
    assert clipped.startswith("start") and clipped.endswith("end") and 30 < width(clipped) <= 40
