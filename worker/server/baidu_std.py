"""The server's side of baidu_std, with brpc's error codes and texts."""

from __future__ import annotations

from recqual.worker.brpc import echo
from recqual.worker.brpc.echo import COMPRESSION_NAMES
from recqual.worker.brpc.frames import Frame, take_frame
from recqual.worker.server.pool import Job
from recqual.worker.server.predictor import Predictor


class BaiduStd:
    def __init__(self, predictor: Predictor, address: str, checksum: bool) -> None:
        self._predictor, self._address, self._checksum = predictor, address, checksum

    def take(self, buffer: bytearray) -> Job | bytes | None:
        """Remove one request: a job, a ready reply, or None while it is incomplete."""
        before = len(buffer)
        frame = take_frame(buffer)
        if frame is None:
            return None
        meta = frame.meta

        def refuse(code: int, text: str) -> bytes:
            return echo.encode_error(meta, code, f"[{self._address}][E{code}]{text}")

        def run() -> bytes:
            # Checksums and inflation can be slow, so they stay off the event loop.
            try:
                request = echo.decode_content(frame)
            except ValueError:
                return refuse(echo.BAD_REQUEST, _unreadable(frame))
            message, attachment = self._predictor.answer(*request)
            return echo.encode_reply(meta, message, attachment, self._checksum)

        service, method = meta.request.service_name, meta.request.method_name
        if service in echo.SERVICE_NAMES and method == echo.METHOD:
            return Job(before - len(buffer), run, refuse)
        if service in echo.SERVICE_NAMES or b"." in service:
            name = f"{_shown(service)}/{_shown(method)}"
            return refuse(echo.NO_METHOD, f"Fail to find method={name}")
        return refuse(echo.NO_SERVICE, f"Fail to find service={_shown(service)}")


def _shown(name: bytes) -> str:
    return name[:200].decode(errors="replace")


def _unreadable(frame: Frame) -> str:
    meta, size = frame.meta, len(frame.content)
    if meta.attachment_size > size:
        return f"attachment_size={meta.attachment_size} is larger than request_size={size}"
    return (
        "Fail to parse request=example.EchoRequest, "
        f"ContentType={'unknown' if meta.content_type else 'pb'}, "
        f"CompressType={COMPRESSION_NAMES.get(meta.compress_type, 'unknown')}, "
        f"ChecksumType={echo.CHECKSUM_NAMES.get(meta.checksum_type, 'unknown')}, "
        f"request_size={size}"
    )
