"""Office-Home: 65 everyday objects as art, clip art, product shots and photos."""

from odgbench import Dataset, Domain, Download
from odgbench.data.addresses import drive

_CLASSES = """
    Alarm_Clock Backpack Batteries Bed Bike Bottle Bucket Calculator Calendar Candles Chair
    Clipboards Computer Couch Curtains Desk_Lamp Drill Eraser Exit_Sign Fan File_Cabinet
    Flipflops Flowers Folder Fork Glasses Hammer Helmet Kettle Keyboard Knives Lamp_Shade Laptop
    Marker Monitor Mop Mouse Mug Notebook Oven Pan Paper_Clip Pen Pencil Postit_Notes Printer
    Push_Pin Radio Refrigerator Ruler Scissors Screwdriver Shelf Sink Sneakers Soda Speaker
    Spoon TV Table Telephone ToothBrush Toys Trash_Can Webcam
"""
_SORTED = tuple(sorted(_CLASSES.split()))
_ARCHIVE = Download(
    "OfficeHomeDataset_10072016.zip",
    (
        drive("0B81rNlvomiwed0V1YUxQdC1uOTg", "0-2SNWq0CDAuWOBRRBL7ZZsw"),
        drive("1uY0pj7oFsjMxRwaD3Sxy0jgel0fsYXLC"),
        "https://huggingface.co/huangyuyang11/officehome/resolve/main/OfficeHomeDataset_10072016.zip",
    ),
    "sha256:4b3ee939c181e508109064c484d59bcff0386bdf15960e8d11305ee5c4bb81ff",
    megabytes=1132,
)

OFFICEHOME = Dataset(
    name="officehome",
    title="Office-Home",
    parts=(
        Domain("art", 2427, 743, downloads=((_ARCHIVE,),)),
        Domain("clipart", 4365, 1116, downloads=((_ARCHIVE,),)),
        Domain("product", 4439, 1077, downloads=((_ARCHIVE,),)),
        Domain("real_world", 4357, 1203, downloads=((_ARCHIVE,),)),
    ),
    known=_SORTED[:15],
    unknown=_SORTED[15:],
    folders=("OfficeHomeDataset_10072016", "OfficeHomeDataset", "office_home_dg"),
    terms="Fair use, for non-commercial research and education only.",
    citation="Venkateswara, Eusebio, Chakraborty and Panchanathan. Deep Hashing Network for "
    "Unsupervised Domain Adaptation. CVPR 2017.",
)
