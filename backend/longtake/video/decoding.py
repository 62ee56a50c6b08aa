"""A track's pictures in order, whole and progressive, with the damage that turns up on the way."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from math import inf
from typing import NamedTuple

import av
from av.container import InputContainer
from av.filter import Graph

_SLACK = 0.5  # seconds by which a whole file may end before its header says
_SKIPPED = 1024  # bytes between Matroska's packets that are more than its own bookkeeping


class Picture(NamedTuple):
    frame: av.VideoFrame
    is_damaged: bool
    follows_loss: bool  # of whole frames


class Decoder:
    """Goes on past damage. A picture is predicted from those before it, so the damage lasts until a key frame."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self.is_cut_short = False  # known once every picture has been read
        self._container, self._stream = container, stream

    def __iter__(self) -> Iterator[Picture]:
        pictures = self._pictures()
        for picture in pictures:
            if picture.frame.interlaced_frame:
                yield from _deinterlaced(picture, pictures)
            else:
                yield picture

    def _pictures(self) -> Iterator[Picture]:
        """They come out later than their packets go in, and in another order, so damage is traced by its stamp."""
        pending: dict[int, bool] = {}  # the stamps inside the decoder, and whether each is known to be damaged
        doubted, is_damaged = set[int](), False  # one of these failed; it is the one that never comes out
        is_silent = self._stream.codec_context.name == "libdav1d"  # which skips what it cannot parse
        for packet in chain(self._packets(), [None]):
            if packet and not packet.is_discard:
                pending[packet.pts or 0] = packet.is_corrupt
            try:
                frames = self._stream.decode(packet)
            except av.FFmpegError:
                frames, doubted, is_damaged = [], set(pending), True
            for frame in frames:
                passed = {stamp: pending.pop(stamp) for stamp in list(pending) if stamp <= (frame.pts or 0)}
                lost = passed.keys() - {frame.pts}
                follows_loss = bool(lost if is_silent else lost & doubted)
                is_heir = (is_damaged or follows_loss) and not frame.key_frame
                is_damaged = is_heir or any(passed.values()) or frame.is_corrupt or bool(frame.decode_error_flags)
                yield Picture(frame, is_damaged, follows_loss)
        self.is_cut_short |= is_damaged

    def _packets(self) -> Iterator[av.Packet]:
        """Every track is read, since the length in the header is the longest one's."""
        container, count, seconds = self._container, 0, 0.0
        packets, is_matroska = (each for each in container.demux() if each.size), "matroska" in container.format.name
        with suppress(av.FFmpegError):
            for packet in _with_losses_marked(packets, self._stream) if is_matroska else packets:
                seconds = max(seconds, float(((packet.pts or 0) + (packet.duration or 0)) * packet.time_base))
                if packet.stream_index == self._stream.index:
                    count += 1
                    yield packet
        start = 0 if is_matroska else container.start_time or 0  # Matroska counts its length from zero
        indexed = len(self._stream.index_entries) if self._stream.frames else inf  # truer than the header's count
        self.is_cut_short = count < indexed and seconds + _SLACK < (start + (container.duration or 0)) / av.time_base


def _with_losses_marked(packets: Iterator[av.Packet], stream: av.VideoStream) -> Iterator[av.Packet]:
    """Matroska's reader passes over damage without a word: bytes and time go missing after one of the `stream`'s."""
    held, end, missing, latest = None, 0, 0, 0
    for packet in packets:
        start = max(packet.pos or 0, end)  # laced packets share a position
        missing, end = missing + start - end, start + packet.size
        if packet.stream_index != stream.index:
            yield packet
            continue
        if held:
            is_later = packet.is_keyframe and (packet.pts or 0) - latest > 2 * (packet.duration or 0)
            held.is_corrupt |= missing > _SKIPPED and is_later
            yield held
        held, missing, latest = packet, 0, max(latest, packet.pts or 0)
    yield from [held] if held else []


def _deinterlaced(first: Picture, rest: Iterator[Picture]) -> Iterator[Picture]:
    """One frame for each, at the time of its first field, so that frames keep their numbers."""
    like, graph, waiting = first.frame, Graph(), deque[Picture]()
    graph.threads = 1
    source = graph.add_buffer(like)
    graph.link_nodes(source, graph.add("bwdif", mode="send_frame", deint="interlaced"), graph.add("buffersink"))
    for picture in chain([first], rest, [None]):
        graph.vpush(picture and picture.frame.reformat(like.width, like.height, like.format))
        waiting.extend([picture] if picture else [])
        with suppress(BlockingIOError, EOFError):
            while True:
                yield Picture(graph.vpull(), *waiting.popleft()[1:])
