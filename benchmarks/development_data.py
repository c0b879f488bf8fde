"""Build the Office development task, on which defaults are chosen.

It holds only classes that the Office-31 benchmark leaves unused. Beside the three domains are
two redrawn ones, made by filters that no method trains with.

    python benchmarks/development_data.py OFFICE31_FOLDER OUTPUT_FOLDER
"""

import argparse
from pathlib import Path

from PIL import Image, ImageChops, ImageFilter, ImageOps

KNOWN = ("bike_helmet", "bookcase", "bottle", "desk_chair", "desk_lamp", "desktop_computer")
UNKNOWN = ("file_cabinet", "letter_tray", "mobile_phone", "paper_notebook")


def line_drawing(image: Image.Image) -> Image.Image:
    grey = image.convert("L").filter(ImageFilter.MedianFilter(3))
    strokes = ImageChops.subtract(grey.filter(ImageFilter.GaussianBlur(3)), grey)
    return ImageOps.invert(ImageOps.autocontrast(strokes, cutoff=(50, 3)))


def painting(image: Image.Image) -> Image.Image:
    flat = image.filter(ImageFilter.MedianFilter(7)).quantize(12).convert("RGB")
    return ImageOps.autocontrast(flat.filter(ImageFilter.ModeFilter(5)), cutoff=5)


DOMAINS = {
    "amazon": ("amazon", Image.Image.copy),
    "dslr": ("dslr", Image.Image.copy),
    "webcam": ("webcam", Image.Image.copy),
    "dslr_lines": ("dslr", line_drawing),
    "webcam_painted": ("webcam", painting),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("office31", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    for domain, (original, redraw) in DOMAINS.items():
        for name in KNOWN + UNKNOWN:
            folder = arguments.output / domain / name
            folder.mkdir(parents=True, exist_ok=True)
            for path in (arguments.office31 / original).glob(f"**/{name}/*.jpg"):
                image = Image.open(path).convert("RGB").resize((256, 256))
                redraw(image).save(folder / f"{path.stem}.png", compress_level=1)


if __name__ == "__main__":
    main()
