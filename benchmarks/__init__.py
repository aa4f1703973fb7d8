"""recqual's own speed, each part beside a peer. `make bench` runs it; see docs/performance.md."""
