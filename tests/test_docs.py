import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = {
    str(path.relative_to(ROOT)): path
    for path in [*ROOT.glob("*.md"), ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
}
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return PAGES[page].read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if "```python" in text_of(page)])
def test_snippets_run(page, monkeypatch, tmp_path):
    plt.switch_backend("Agg")
    monkeypatch.chdir(tmp_path)
    text, variables = text_of(page), {"__name__": "__main__"}
    snippets = list(SNIPPET.finditer(text))
    assert len(snippets) == text.count("```python"), "a snippet is indented or never closed"
    for snippet in snippets:
        # Blank lines in front make a traceback point at the page's own line.
        source = "\n" * text.count("\n", 0, snippet.start(1)) + snippet[1]
        exec(compile(source, PAGES[page], "exec"), variables)
    plt.close("all")


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^):#]+)(?:#[^)]*)?\)", SNIPPET.sub("", text_of(page)))
    assert [target for target in targets if not (PAGES[page].parent / target).exists()] == []
