"""heddle explain, in a real browser."""

import html
import json
import re
import shutil
import subprocess

import pytest
from amd_configs import write_config

# Runs behind the page's own script, uses the page, and leaves what it saw in the document.
PROBE = """<script>
const count = (selector) => document.querySelectorAll(selector).length;
const click = (node) => node.dispatchEvent(new MouseEvent("click", { bubbles: true }));
const chosen = () => document.querySelector("#assembly .chosen").textContent.trim();
const linesOf = (selector) => new Set([...document.querySelectorAll(selector)].map((node) => node.dataset.line));
const seen = {
  errors,
  source: document.getElementById("source").textContent,
  foreign: count("img, iframe, [src], [href]"),
  mfmas: linesOf("#timeline .matrix:not(.pale)").size,
  reads: linesOf("#timeline .lds_read").size,
  stalls: count("#timeline .stall"),
  slots: count("#slots .matrix"),
  dependencies: count("#slots .arrow"),
  registers: count("#registers .mark"),
  banks: count("#banks .mark"),
  conflicts: count("#banks .conflict"),
  broken: /NaN|undefined|Infinity/.test([...document.querySelectorAll("svg")].map((svg) => svg.outerHTML)),
};
click(document.querySelector("#timeline .lds_read"));
Object.assign(seen, { clicked: chosen(), arrows: count("#timeline .arrow") });
click([...document.querySelectorAll("#detail button")].at(-1));
seen.user = chosen();
click(document.querySelector("#assembly .memory"));
seen.marked = document.querySelector("#timeline .chosen").classList.contains("memory");
const before = chosen();
document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true }));
seen.stepped = chosen() !== before;
const width = () => document.querySelector("#timeline svg").getAttribute("width");
const narrow = width();
Object.assign(document.getElementById("zoom"), { value: 2 }).dispatchEvent(new Event("input"));
Object.assign(document.getElementById("wave"), { value: 3 }).dispatchEvent(new Event("change"));
seen.zoom = Math.round(width() / narrow);
document.body.replaceChildren(Object.assign(document.createElement("output"), { textContent: JSON.stringify(seen) }));
</script></body>"""
LISTENER = "<body><script>const errors = []; onerror = (message) => errors.push(message);</script>"


@pytest.fixture
def browse(cli, tmp_path):
    browser = shutil.which("chromium")
    if browser is None:
        pytest.skip("there is no chromium to open the page in")

    def browse(config):
        page = tmp_path / "page.html"
        cli("explain", config, "-o", page)
        text = page.read_text(encoding="utf-8")
        page.write_text(text.replace("<body>", LISTENER).replace("</body>", PROBE), encoding="utf-8")
        offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        command = [
            browser,
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            f"--user-data-dir={tmp_path}/profile",
        ]
        command += [*offline, "--window-size=1400,1000", "--dump-dom", page.as_uri()]
        document = subprocess.run(
            command, capture_output=True, encoding="utf-8", timeout=300, check=True
        ).stdout
        seen = json.loads(html.unescape(re.search("<output>(.*)</output>", document)[1]))
        assert (seen["errors"], seen["broken"], seen["foreign"]) == ([], False, 0)
        assert seen["clicked"].startswith("ds_")
        assert seen["user"].startswith("v_")
        assert (seen["marked"], seen["stepped"], seen["zoom"]) == (True, True, 4)
        assert min(seen["arrows"], seen["stalls"], seen["registers"], seen["banks"]) > 0
        return seen

    return browse


def test_subtile_kernel_from_a_file_with_markup_in_its_name(browse, tmp_path):
    config = tmp_path / "<" / "script><!--<img src=x> é {script} &amp;.yaml"
    config.parent.mkdir()
    seen = browse(write_config(config, tiles=(8, 8)))
    assert str(config) in seen["source"]
    assert (seen["mfmas"], seen["reads"], seen["slots"], seen["conflicts"]) == (128, 32, 2, 0)
    assert seen["dependencies"] >= 10


def test_classic_kernel_with_bank_conflicts(browse, tmp_path):
    unpadded = {"UseSubtileImpl": False, "DepthU": 64, "LdsPadA": 0, "LdsPadB": 0}
    seen = browse(write_config(tmp_path / "classic.yaml", arch="gfx942", **unpadded))
    assert (seen["mfmas"], seen["slots"]) == (64, 0)
    assert seen["conflicts"] > 0


def test_unrolled_loop_with_scales_on_gfx1250(browse, tmp_path):
    seen = browse(write_config(tmp_path / "mx.yaml", arch="gfx1250", dtype="mxfp4", DepthU=128))
    assert (seen["mfmas"], seen["slots"]) == (32, 1)


def test_no_page_without_a_kernel(cli, tmp_path):
    page = tmp_path / "page.html"
    rejected = cli.json("explain", write_config(tmp_path / "odd.yaml", DepthU=7), "-o", page, status=1)
    assert "DepthU 7" in rejected["reason"]
    assert not page.exists()
