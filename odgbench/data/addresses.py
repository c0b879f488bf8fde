"""The addresses of files on the hosts where datasets are commonly kept."""


def drive(file_id: str, key: str = "") -> str:
    address = (
        f"https://drive.usercontent.google.com/download?id={file_id}&export=download&confirm=t"
    )
    return f"{address}&resourcekey={key}" if key else address


def hugging_face(dataset_id: str, revision: str, file: str) -> str:
    return f"https://huggingface.co/datasets/{dataset_id}/resolve/{revision}/{file}"


def github_archive(repository: str, commit: str) -> str:
    return f"https://github.com/{repository}/archive/{commit}.zip"
