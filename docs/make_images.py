"""Redraw the table and the forest plot in docs/images. It needs the `plot` extra, and Chromium on the PATH."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from PIL import Image, ImageChops, ImageOps

import glmfit

IMAGES = Path(__file__).parent / "images"
FORMULA = "low ~ age + lwt + race + smoke + ht"
OPTIONS = {
    "per": {"age": 5, "lwt": 10},
    "labels": {
        "low": "Low birth weight",
        "age": "Age, years",
        "lwt": "Weight, lb",
        "race": "Race",
        "smoke": "Smoking",
        "ht": "Hypertension",
        ("ht", 0): "no",
        ("ht", 1): "yes",
    },
}


def photograph(table: glmfit.Table, target: Path) -> None:
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        raise SystemExit("Install Chromium to draw the table.")
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "table.html"
        page.write_text(f'<meta charset="utf-8"><body style="font:15px sans-serif">{table.to_html()}', "utf-8")
        flags = ["--headless", "--no-sandbox", "--force-device-scale-factor=2", "--window-size=1000,900"]
        subprocess.run([browser, *flags, f"--screenshot={target}", page.as_uri()], check=True, capture_output=True)
    image = Image.open(target).convert("RGB")
    ImageOps.expand(image.crop(ImageChops.invert(image).getbbox()), 28, "white").save(target, optimize=True)


if __name__ == "__main__":
    data = glmfit.datasets.load("birthwt")
    photograph(glmfit.crude_and_adjusted(FORMULA, data, **OPTIONS), IMAGES / "table.png")
    glmfit.logit(FORMULA, data).odds_ratios(**OPTIONS).plot().figure.savefig(IMAGES / "forest.png", dpi=170)
