"""Opening footage of either kind."""

from longtake.video import panorama
from longtake.video.frame import Source
from longtake.video.inputs import Input
from longtake.video.movie import Movie
from longtake.video.stills import Stills


def open_source(footage: Input) -> Source:
    """Reads the headers and the first frames, so that footage which cannot work fails here."""
    source = _opened(footage)
    if source.size[0] == 2 * source.size[1]:
        panorama.check_picture(footage.path, next(_opened(footage).frames()))
    return source


def _opened(footage: Input) -> Source:
    return Stills(footage) if footage.images else Movie(footage.path)
