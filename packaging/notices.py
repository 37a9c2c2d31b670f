"""Listing what a bundle carries, from the files that went into it, and copying each licence."""

import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib.metadata import Distribution, distributions
from pathlib import Path

_HEADING = """\
This bundle carries the software below. The folder licences/ has the texts, with those of the libraries that each
package includes. Qt and PySide6 are used under the LGPL, version 3: they are separate files in _internal/PySide6, which
you may replace, and their sources are at https://download.qt.io. PyInstaller's launcher is under the GPL, with an
exception that leaves the program that it starts free of it.

"""
_COMMON = Path("/usr/share/common-licenses")  # Debian's copyright files refer to these, and Qt's wheels have none

_Part = tuple[str, str, list[Path]]  # its name, its licence and the texts


def _licence(package: Distribution) -> str:
    metadata = package.metadata
    classes = [c.rpartition(":: ")[2] for c in metadata.get_all("Classifier", []) if c.startswith("License ::")]
    stated = [text.strip() for text in metadata.get_all("License", []) if "\n" not in text.strip()]
    return ", ".join(metadata.get_all("License-Expression") or stated or classes) or "see its text"


def _python_packages(sources: set[Path]) -> Iterator[_Part]:
    for package in distributions():
        files = [Path(str(file.locate())) for file in package.files or ()]
        if package.name != "met-gui" and (package.name == "pyinstaller" or not sources.isdisjoint(files)):
            texts = [file for file in files if file.name.upper().startswith(("LICEN", "COPYING", "NOTICE"))]
            texts += [file for file in files if file.parent.name == "licenses" and file not in texts]
            yield f"{package.name} {package.version}", _licence(package), texts


def _system_packages(sources: set[Path]) -> Iterator[_Part]:
    for library in sorted(path for path in sources if path.parts[1:2] in [("lib",), ("usr",)] and ".so." in path.name):
        owner = ""
        if shutil.which("dpkg"):
            found = subprocess.run(["dpkg", "-S", f"*/{library.name}"], capture_output=True, text=True, check=False)
            owner = found.stdout.partition(":")[0]
        yield library.name, "see its text", [Path("/usr/share/doc", owner, "copyright")]


def write_notices(bundle: Path, files: Iterable[str]) -> None:
    sources = set(map(Path, files))
    parts = [
        (f"Python {sys.version.split()[0]}", "PSF-2.0", [Path(sysconfig.get_path("stdlib"), "LICENSE.txt")]),
        *sorted(_python_packages(sources), key=lambda part: part[0].casefold()),
        *_system_packages(sources),
    ]
    lines = []
    for name, licence, candidates in parts:
        if "LGPL-3" in licence:
            candidates += [_COMMON / "LGPL-3", _COMMON / "GPL-3"]
        if "Apache" in licence or name.startswith("libssl"):
            candidates += [_COMMON / "Apache-2.0"]
        folder, texts = bundle / "licences" / name.split()[0], [text for text in candidates if text.is_file()]
        for number, text in enumerate(texts, 1):
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(text, folder / f"{number}-{text.name}")
        lines.append(f"{name}: {licence}{'' if texts else ' (it comes with no text)'}\n")
    (bundle / "NOTICES.txt").write_text(_HEADING + "".join(lines), encoding="utf-8")
