"""Office-31: office objects from a shop's catalogue, a good camera and a webcam."""

from dataclasses import replace

from odgbench import Dataset, Domain, Download
from odgbench.data.addresses import drive, github_archive

_OFFICIAL = Download(
    "domain_adaptation_images.tar.gz",
    (drive("0B4IapRTv9pJ1WGZVd1VDMmhwdlE", "0-gNMHVtZfRAyO_t2_WrOunA"),),
    "md5:1b536d114869a5a8aa4580b89e9758fb",
)
_COMMIT = "9090f7fdd7c149c6158c5145b516abee97bb0944"
_GITHUB = Download(
    f"DDC-transfer-learning-{_COMMIT}.zip",
    (github_archive("syorami/DDC-transfer-learning", _COMMIT),),
    None,
)
_SHRUNK = replace(_GITHUB, note="images shrunk to at most 300 pixels")

OFFICE31 = Dataset(
    name="office31",
    title="Office-31",
    parts=(
        Domain("amazon", 2817, 958, downloads=((_OFFICIAL,), (_GITHUB,))),
        Domain("dslr", 498, 157, downloads=((_OFFICIAL,), (_SHRUNK,))),
        Domain("webcam", 795, 295, downloads=((_OFFICIAL,), (_SHRUNK,))),
    ),
    sources=("amazon",),
    known=(
        *("back_pack", "bike", "calculator", "headphones", "keyboard", "laptop_computer"),
        *("monitor", "mouse", "mug", "projector"),
    ),
    unknown=(
        *("pen", "phone", "printer", "punchers", "ring_binder", "ruler", "scissors", "speaker"),
        *("stapler", "tape_dispenser", "trash_can"),
    ),
    unused=(
        *("bike_helmet", "bookcase", "bottle", "desk_chair", "desk_lamp", "desktop_computer"),
        *("file_cabinet", "letter_tray", "mobile_phone", "paper_notebook"),
    ),
    folders=("office", "Original_images", "domain_adaptation_images"),
    terms="No licence is stated; assume research use only.",
    citation="Saenko, Kulis, Fritz and Darrell. Adapting Visual Category Models to New Domains. "
    "ECCV 2010.",
)
