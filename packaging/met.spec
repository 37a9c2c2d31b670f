# PyInstaller's recipe. bundle.py runs it in an environment that holds MET's wheel and nothing optional.
import runpy
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules
from PySide6.QtGui import QImageReader
from PySide6.QtCore import QSize

from met_gui.paths import PACKAGE, RESOURCES

HERE = Path(SPECPATH)
write_notices = runpy.run_path(str(HERE / "notices.py"))["write_notices"]

# Python's modules that link to libraries under the GPL or the like, and what only builds or tests.
EXCLUDED = ["readline", "_gdbm", "_dbm", "tkinter", "setuptools", "pkg_resources", "pip", "hatchling", "PyInstaller"]
# The graphics driver must meet the system's own C++, X11 and font libraries. Only what a desktop may lack is carried.
SYSTEM_LIBRARIES = [
    *(f"libxcb-{name}.so*" for name in ("cursor", "icccm", "image", "keysyms", "render-util", "util")),
    *(f"lib{name}.so*" for name in ("bz2", "crypto", "ffi", "lzma", "ssl")),
]
QT_PLUGINS = (
    *("libqxcb", "libqwayland", "libqoffscreen", "libxdg-shell", "libqt-plugin-wayland-egl", "libbradient"),
    *("libqsvg", "libqjpeg", "libcompose", "libibus", "libqxdgdesktopportal"),
)
QT_LIBRARIES = ("Core", "DBus", "Gui", "OpenGL", "OpenGLWidgets", "Svg", "WaylandClient", "Widgets", "XcbQpa")


def is_wanted(name):
    """Qt's plug-ins bring in modules that MET never uses, some of them under the GPL alone."""
    path = Path(name)
    if sys.platform == "linux" and "plugins" in path.parts and "PySide6" in path.parts:
        return path.name.startswith(QT_PLUGINS)
    if path.name.startswith("libQt6"):
        return path.name.removeprefix("libQt6").partition(".")[0] in QT_LIBRARIES
    return "translations" not in path.parts


# Stages, drivers and the console's features are imported by name.
own_modules = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in PACKAGE.rglob("*.py")
]
analysis = Analysis(
    [str(HERE / "entry.py")],
    hiddenimports=[*own_modules, "xacro", "collada", *collect_submodules("pyvisa_py"), *collect_submodules("serial")],
    datas=[(str(PACKAGE / "_data"), "met_gui/_data"), *collect_data_files("trimesh"), *collect_data_files("collada")],
    excludes=[*EXCLUDED, "PySide6.QtNetwork", "PySide6.QtTest"],
    # As source files: the kernels' cache is named by a hash of them, and numba caches nothing that has none.
    module_collection_mode={"met_gui": "py"},
)
if sys.platform == "linux":
    analysis.exclude_system_libraries(SYSTEM_LIBRARIES)
analysis.binaries = [entry for entry in analysis.binaries if is_wanted(entry[0])]
analysis.datas = [entry for entry in analysis.datas if is_wanted(entry[0])]

icon, reader = Path(workpath, "met.png"), QImageReader(str(RESOURCES / "icons/met.svg"))
reader.setScaledSize(QSize(256, 256))
assert reader.read().save(str(icon)), reader.errorString()

program = EXE(
    PYZ(analysis.pure),
    analysis.scripts,
    exclude_binaries=True,
    name="met",
    icon=None if sys.platform == "linux" else str(icon),
    console=True,  # its commands print, and its children talk through their standard streams
    hide_console="hide-early" if sys.platform == "win32" else None,
    upx=False,
)
folder = Path(COLLECT(program, analysis.binaries, analysis.datas, name="met", upx=False).name)
(folder / "met.png").write_bytes(icon.read_bytes())
write_notices(folder, [source for _, source, _ in [*analysis.pure, *analysis.binaries, *analysis.datas] if source])
