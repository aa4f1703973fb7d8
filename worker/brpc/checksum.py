"""The masked CRC32C of baidu_std's frames and of TensorFlow's variables.index."""


def masked_crc32c(data: bytes) -> bytes:
    # Here, since it warns where it lacks its C library, and few runs ask for checksums.
    import google_crc32c

    crc: int = google_crc32c.value(bytes(data))
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF).to_bytes(4, "big")
