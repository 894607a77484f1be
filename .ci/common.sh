# Shared by the scripts beside it, which `make` runs with the virtual environment on PATH.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD

step() { printf '\n== %s\n' "$*"; }

# Sets $scratch to a folder outside the checkout, which is removed on exit.
make_scratch() {
    scratch=$(mktemp -d)
    trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT
}

# copy_sources FOLDER: the files that git tracks, as they are now, and nothing that was built from them.
copy_sources() {
    mkdir -p "$1"
    git -C "$checkout" ls-files -z | tar -C "$checkout" --null --files-from=- -cf - | tar -C "$1" -xf -
}
