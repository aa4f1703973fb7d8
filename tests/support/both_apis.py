"""A server in its own process that offers baidu_std, REST and gRPC, and a load on it."""

import contextlib
import re
import subprocess
from types import SimpleNamespace

from recqual.serving.client.main import main
from recqual.serving.client.result import LoadResult
from support.workspace import wait_until


@contextlib.contextmanager
def serving(argv, log, **popen):
    """Gives `process`, and the URLs as `urls[scheme]`."""
    with log.open("w") as stderr:
        process = subprocess.Popen([*argv, "--port=0", "--grpc_port=0"], stderr=stderr, **popen)
    try:
        wait_until(lambda: "is serving on" in log.read_text() or process.poll() is not None, 180)
        assert process.poll() is None, log.read_text()
        urls = {scheme: url for url, scheme in re.findall(r"is at ((\w+)://\S+)", log.read_text())}
        urls["brpc"] = urls["http"].replace("http", "brpc")
        yield SimpleNamespace(process=process, urls=urls, log=log)
    finally:
        process.kill()
        process.wait()


def load(url, folder, records=(b"a", b"b\xff", b"c"), **flags):
    """Runs recqual-client here. Gives its exit code, and its result if it left one."""
    tsv, result = folder / "wd_dcn.tsv", folder / "result.npz"
    tsv.write_bytes(b"id\tmodel_input\n" + b"".join(b"%d\t%s\n" % r for r in enumerate(records)))
    result.unlink(missing_ok=True)
    flags = {"warmup_duration_s": 0, "test_duration_s": 0.2, "timeout_ms": 20_000, **flags}
    flags |= {"server": url, "input_data_path": tsv, "result_path": result, "pause_s": 0}
    code = main([f"--{name}={value}" for name, value in flags.items()])
    return code, LoadResult.load(result) if result.exists() else None
