"""A hook that gives MkDocs the pages where they lie in the repository, so that their links work in both places."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parent.parent


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Replace the files of `docs` by the README and all that can be reached from it."""
    for file in [file for file in files if file.src_dir == config.docs_dir]:
        files.remove(file)
    for path in sorted(_reachable(ROOT / "README.md", set())):
        files.append(File(path.relative_to(ROOT).as_posix(), str(ROOT), config.site_dir, config.use_directory_urls))
    return files


def _reachable(path: Path, found: set[Path]) -> set[Path]:
    if path.is_file() and path not in found:
        found.add(path)
        links = re.findall(r"\]\(([^)#\s]+)", path.read_text(encoding="utf-8")) if path.suffix == ".md" else []
        for link in links:
            _reachable((path.parent / link).resolve(), found)
    return found
