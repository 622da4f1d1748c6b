"""Which kinds of file are images."""

# Pillow's still pictures, the commonest first. Left out: EPS, which runs Ghostscript; IPTC, which may wrap an EPS; WMF,
# which Windows plays; and the formats that Pillow only recognises.
PILLOW_FORMATS = {
    "JPEG": ".jpg .jpeg .jpe .jfif .mpo",
    "PNG": ".png .apng",
    "BMP": ".bmp",
    "DIB": ".dib",
    "GIF": ".gif",
    "PPM": ".pbm .pgm .ppm .pnm .pfm",
    "WEBP": ".webp",
    "TIFF": ".tif .tiff",
    "AVIF": ".avif .avifs",
    "JPEG2000": ".jp2 .j2k .j2c .jpc .jpf .jpx",
    "BLP": ".blp",
    "CUR": ".cur",
    "DCX": ".dcx",
    "DDS": ".dds",
    "FITS": ".fit .fits",
    "FTEX": ".ftc .ftu",
    "GBR": ".gbr",
    "ICNS": ".icns",
    "ICO": ".ico",
    "IM": ".im",
    "MSP": ".msp",
    "PCD": ".pcd",
    "PCX": ".pcx",
    "PIXAR": ".pxr",
    "PSD": ".psd",
    "QOI": ".qoi",
    "SGI": ".sgi .bw .rgb .rgba",
    "SUN": ".ras",
    "XBM": ".xbm",
    "XPM": ".xpm",
    "TGA": ".tga .icb .vda .vst",  # Last, because it has no signature.
}
_HEIF = ".heic .heics .heif .heifs .hif"
_CAMERA_RAW = (
    ".3fr .ari .arw .bay .cr2 .cr3 .crw .dcr .dng .erf .fff .gpr .iiq .k25 .kdc .mef .mos .mrw .nef .nrw .orf .ori "
    ".pef .raf .raw .rw2 .rwl .sr2 .srf .srw .x3f"
)
_OTHER_PICTURES = ".bpg .dcm .eps .exr .hdp .hdr .jxl .jxr .psb .wdp .xcf"

SUFFIXES = frozenset(" ".join([*PILLOW_FORMATS.values(), _HEIF]).split())
UNREADABLE_SUFFIXES = frozenset(f"{_CAMERA_RAW} {_OTHER_PICTURES}".split())  # Photos that have no decoder here
