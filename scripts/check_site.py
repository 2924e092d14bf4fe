"""Checks that each relative link of a built site has a target: ``python -m scripts.check_site DIRECTORY``.

Zensical checks the links between pages and their anchors, but not the navigation or the links to other files.
"""

import html
import re
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit


def find_broken_links(site_directory: Path) -> list[str]:
    broken_links = set()
    for page in site_directory.rglob("*.html"):
        for link in re.findall(r'<(?:a|img)\b[^>]*? (?:href|src)="([^"]*)"', page.read_text(encoding="utf-8")):
            url = urlsplit(html.unescape(link))
            is_relative = not url.scheme and not link.startswith("/")
            if is_relative and not (page.parent / unquote(url.path)).exists():
                broken_links.add(f"{page.relative_to(site_directory)}: {link}")
    return sorted(broken_links)


if __name__ == "__main__":
    if links := find_broken_links(Path(sys.argv[1])):
        sys.exit("\n".join(["Correct these links, or add their targets to SITE_SOURCES in the Makefile:", *links]))
