"""What the docs link to, and the model that they add."""

import json
import re

from tests.examples import PAGES, RECIPE_PAGES, ROOT
from tests.recipes.shell import call, copy_of


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in (*PAGES, ROOT / "CHANGELOG.md"):
        prose = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / name if name else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page, name, anchor)


def test_the_index_lists_every_page_and_the_readme_every_recipe():
    index, readme = ROOT / "docs/README.md", (ROOT / "README.md").read_text("utf-8")
    assert [page for page in ROOT.glob("docs/*.md") if f"({page.name})" not in index.read_text("utf-8")] == [index]
    assert [page for page in RECIPE_PAGES if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_example_of_a_new_model_trains_speaks_and_is_scored(tmp_path, tone_data, tiny_model):
    folder = copy_of("demo/tacotron", tmp_path / "hum")
    files = re.findall(r"(?s)```python\n# (\S+)\n(.*?)```", (ROOT / "docs/adding-a-model.md").read_text("utf-8"))
    for name, code in files:
        (folder / name).write_text(code)
    options = ("--stage", 2, "--data-dir", tone_data, "--device", "cpu", "--asr", tiny_model())
    output = call(folder, "./run.sh", *options, "--", "--max-steps", 3, "--num-workers", 0, "--tensorboard", False)
    assert "Finished: 3 updates" in output
    assert json.loads((folder / "exp/export/config.json").read_text())["kind"] == "hum"
    score = json.loads((folder / "exp/infer/test/score.json").read_text())
    assert score["counts"]["ok"] == score["num_utterances"] > 0
