"""Writing a variables.index, so that damage can lie behind checksums that hold."""

from recqual.worker.brpc.frames import masked_crc32c


def varints(*numbers):
    data = b""
    for number in numbers:
        while number > 127:
            data, number = data + bytes([number & 127 | 128]), number >> 7
        data += bytes([number])
    return data


def index_file(table, change=bytes, listed=1):
    """One block with the table's entries, after `change`. The index lists it `listed` times."""
    block = change(_block(table.items()))
    index = _block([(b"\xff", varints(0, len(block)))] * listed)
    footer = varints(0, 0, len(block) + 5, len(index)).ljust(40, b"\0")
    return _sealed(block) + _sealed(index) + footer + (0xDB4775248B80FB57).to_bytes(8, "little")


def _block(entries):
    data = b"".join(varints(0, len(key), len(value)) + key + value for key, value in entries)
    return data + bytes(4) + (1).to_bytes(4, "little")


def _sealed(block):
    return block + b"\0" + masked_crc32c(block + b"\0")[::-1]
