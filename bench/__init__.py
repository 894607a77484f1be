"""fastrec's speed and memory, beside its peers'. See docs/performance.md."""
