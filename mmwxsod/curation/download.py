"""Getting the real WXSOD, from the Hugging Face Hub or from a copy that the user has."""

import shutil
from collections import Counter
from pathlib import Path

from tqdm import tqdm

from mmwxsod.benchmark import paper
from mmwxsod.curation.archives import members
from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.images import SUFFIXES
from mmwxsod.taxonomy import SPLITS, split_stem
from mmwxsod.utils.files import PathLike, write_bytes
from mmwxsod.utils.folders import images_by_stem
from mmwxsod.utils.locks import locked

HUB_DATASET = "C-water/WXSOD"
TABLE_3 = {
    "train_sys": dict(clean=631, rain=1524, snow=1547, fog=1534, dark=1535, light=1531)
    | dict(rainafog=1562, snowafog=1533, rainasnow=1494),
    **paper.IMAGES,
}
# WXSOD has 29,890 files. An archive far past these is something else, and could fill the disk.
MAX_FILES = 100_000
MAX_BYTES = 50 * 2**30


def fetch_wxsod(out: PathLike, source: PathLike | None = None) -> bool:
    """Put WXSOD's splits in `out`, from an archive, a folder or the hub. False if `out` has them: it is left alone."""
    out = Path(out)
    if source is not None and not Path(source).exists():
        raise MMWXSODError(f"{source} does not exist.")
    if any((out / split).exists() for split in SPLITS):
        return False
    staging, downloads = out / ".unpacking", out / ".download"
    with locked(out):
        shutil.rmtree(staging, ignore_errors=True)  # A killed run's
        try:
            _unpack(_from_hub(downloads) if source is None else Path(source), staging)
            for split in list(staging.iterdir()):
                split.rename(out / split.name)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        if source is None and not check_counts(out):  # Otherwise it may hold what is missing.
            shutil.rmtree(downloads)
    return True


def check_counts(root: PathLike) -> list[str]:
    """How the splits in `root` differ from Table 3 of the paper, a sentence each."""
    differences = []
    for split, expected in TABLE_3.items():
        try:
            images, masks = (images_by_stem(Path(root, split, kind)) for kind in ("input", "gt"))
        except MMWXSODError as error:
            differences.append(str(error))
            continue
        counts = Counter(split_stem(stem)[1] or "unknown weather" for stem in images)
        wrong = [name for name in expected | counts if counts[name] != expected.get(name, 0)]
        if wrong:
            figures = (f"{counts[name]:,} {name} (not {expected.get(name, 0):,})" for name in wrong)
            differences.append(f"{split} has {name_some(figures)}.")
        if unpaired := sorted(images.keys() ^ masks.keys()):
            differences.append(f"{split} lacks the image or the mask of {name_some(unpaired)}.")
    return differences


def _from_hub(folder: Path) -> Path:
    from huggingface_hub import list_repo_files, snapshot_download

    try:
        # Out of reach of the hub, snapshot_download returns whatever part of the set the folder already holds.
        names = list_repo_files(HUB_DATASET, repo_type="dataset")
        folder = Path(snapshot_download(HUB_DATASET, repo_type="dataset", local_dir=folder))
        if missing := [name for name in names if not (folder / name).is_file()]:
            raise FileNotFoundError(f"{name_some(missing, 3)} did not arrive.")
        return folder
    except Exception as error:  # Its errors share no base class, and change with its HTTP library.
        raise MMWXSODError(
            f"Cannot fetch {HUB_DATASET} from the Hugging Face Hub: {' '.join(str(error).split())}\n"
            "Run this again to resume, or get the archive from a link at https://github.com/C-water/WXSOD and name it."
        ) from error


def _unpack(source: Path, staging: Path) -> None:
    """Copy each image at `.../<split>/{input,gt}/<name>`. Only those three parts are used, so none can escape."""
    files = size = 0
    others: list[str] = []
    for member in tqdm(members(source), "Unpacking", unit=" files", disable=None):
        split, kind, name = ("", "", *member.parts)[-3:]
        is_image = Path(name).suffix.lower() in SUFFIXES and not name.startswith(".") and ":" not in name
        if not (is_image and split.lower() in SPLITS and kind.lower() in ("input", "gt")):
            others += ["/".join(member.parts[1:])] * (len(others) < 5)
            continue
        data, path = member.read(), staging / split.lower() / kind.lower() / name
        if path.exists():  # Such as a folder that holds both an archive and what it unpacks to
            if path.read_bytes() != data:
                raise MMWXSODError(f"{source} holds two different files as {split}/{kind}/{name}.")
            continue
        files, size = files + 1, size + len(data)
        if files > MAX_FILES or size > MAX_BYTES:
            raise MMWXSODError(f"{source} is over the limit of {MAX_FILES:,} images or {MAX_BYTES >> 30} GiB.")
        write_bytes(path, data)
    if not files:
        holds = f"It starts with {name_some(others)}" if others else "It is empty"
        raise MMWXSODError(f"{source} has no images in {{{','.join(SPLITS)}}}/{{input,gt}}/. {holds}.")
