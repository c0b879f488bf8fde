"""A contact sheet: a few images of each class in each domain, as the network gets them."""

from collections import defaultdict
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from odgbench.data.cache import Decoded
from odgbench.errors import UsageError
from odgbench.files import atomic
from odgbench.names import fold

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".pdf": "PDF"}
_MOST_CLASSES = 500
_PER_CELL = 4
_TILE, _GAP, _HEADER = 64, 8, 28


def sheet_format(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise UsageError(f"Cannot save a sheet as {path.name}. End it in {', '.join(_FORMATS)}.")
    return _FORMATS[path.suffix.lower()]


def save_sheet(decoded: dict[str, Decoded], path: Path) -> None:
    """A row for each class, up to 500, and a column for each domain."""
    import matplotlib

    names: dict[str, str] = {}
    cells: dict[tuple[str, str], list[int]] = defaultdict(list)
    for domain, images in decoded.items():
        # In the order of their digests, which is as good as a random draw.
        for _, row in sorted((digest, row) for row, digest in enumerate(images.digests) if digest):
            label = images.labels[row]
            cells[domain, names.setdefault(fold(label), label)].append(row)
    classes = sorted(names.values(), key=fold)[:_MOST_CLASSES]
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 14)
    margin = int(max(map(font.getlength, classes), default=0)) + 2 * _GAP
    width, height = _PER_CELL * _TILE + _GAP, _TILE + _GAP
    size = (margin + width * len(decoded), _HEADER + height * len(classes))
    sheet = Image.new("RGB", size, "white")
    draw = ImageDraw.Draw(sheet)
    for line, name in enumerate(classes):
        draw.text((_GAP, _HEADER + line * height + _TILE // 2 - _GAP), name, "black", font)
    for column, (domain, images) in enumerate(decoded.items()):
        left, pixels = margin + column * width, images.pixels()
        draw.text((left, _GAP // 2), domain, "black", font)
        for line, name in enumerate(classes):
            for place, row in enumerate(cells[domain, name][:_PER_CELL]):
                tile = Image.fromarray(pixels[row]).resize((_TILE, _TILE))
                sheet.paste(tile, (left + place * _TILE, _HEADER + line * height))
    with atomic(path) as scratch:
        sheet.save(scratch, sheet_format(path))
