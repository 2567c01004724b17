"""File endings of the built-in modalities, kept apart so that looking one up imports no reader."""

SVG = (".svg", ".svgz")
RAW = (
    *(".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".srf", ".raf", ".orf", ".rw2"),
    *(".rwl", ".pef", ".srw", ".3fr", ".fff", ".iiq", ".mos", ".mrw", ".erf", ".kdc", ".mef"),
)
# Of Pillow's formats, left out are those that it only identifies (HDF5, GRIB, MPEG),
# those that need another program (EPS, WMF), and endings that usually mean something else (.fit, .pcd, .vst).
IMAGE = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".gif", ".webp", ".tif", ".tiff"),
    *(".heic", ".heif", ".hif", ".avif", ".avifs", ".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx"),
    *(".bmp", ".dib", ".ico", ".icns", ".cur", ".psd", ".tga", ".icb", ".vda", ".dds", ".blp", ".qoi"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".pcx", ".dcx", ".sgi", ".rgb", ".rgba", ".ras", ".fits"),
    *(".xbm", ".xpm", ".im", ".pxr", ".gbr", ".ftc", ".ftu", ".fli", ".flc"),
    *(".jxl", ".exr", *SVG, *RAW),
)
MESH = (
    *(".obj", ".ply", ".stl", ".off", ".gltf", ".glb", ".fbx", ".3mf", ".dae", ".wrl", ".vrml"),
    *(".wrz", ".xyz", ".step", ".stp", ".usd", ".usda", ".usdc", ".usdz"),
)
AUDIO = (
    *(".wav", ".wave", ".w64", ".rf64", ".bwf", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".mp2", ".aac"),
    *(".m4a", ".m4b", ".aiff", ".aif", ".aifc", ".caf", ".au", ".wma", ".weba", ".mka", ".wv", ".amr"),
)
TEXT = (".txt", ".md")
# Not .ts, which is more often TypeScript.
VIDEO = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".ogv", ".3gp", ".3g2"),
    *(".mpg", ".mpeg", ".mts", ".m2ts", ".vob", ".mxf", ".dv"),
)
SUBTITLES = (".srt", ".vtt", ".ass", ".ssa")
"""They are read as part of the video that they lie beside."""
PDF = (".pdf",)
