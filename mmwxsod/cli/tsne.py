"""Draw a model's embeddings with t-SNE, coloured by weather or by dataset."""

import argparse

from mmwxsod.cli._analyses import add_model, add_out, internals_of, labelled, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", metavar="FOLDER", help="a split, or a folder of photos")
    add_out(parser)
    add_model(parser, several=True)
    parser.add_argument("--by", choices=["weather", "dataset"], help="default: weather for one folder, else dataset")
    parser.add_argument(
        "--embedding",
        choices=["weather", "scene"],
        default="weather",
        help="the weather branch's (default), or the saliency backbone's",
    )
    parser.add_argument("--limit", type=positive, default=2000, help="images from each folder (default: 2000)")
    parser.add_argument("--perplexity", type=positive, default=30, help="t-SNE's (default: 30)")
    parser.add_argument("--seed", type=int, default=0, help="decides the images and the layout (default: 0)")


def run(args: argparse.Namespace) -> int:
    from mmwxsod.analysis.photos import find_photos, sample
    from mmwxsod.utils.files import refuse_overwrite

    folders = labelled(args.folders)
    datasets = {name: sample(find_photos(folder), args.limit, args.seed) for name, folder in folders.items()}
    refuse_overwrite(args.out, *{photo.parent for photos in datasets.values() for photo in photos})
    models = internals_of(args)
    from mmwxsod.analysis.tsne import make_panels, write_tsne

    by_weather = args.by == "weather" if args.by else len(datasets) == 1
    panels = make_panels(models, datasets, by_weather, args.embedding, args.perplexity, args.seed % 2**32)
    write_tsne(panels, args.out).print()
    print(f"Wrote tsne.png, .pdf, .csv, .md, .tex and tsne-points.csv in {args.out}")
    return 0
