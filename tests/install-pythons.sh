#!/bin/sh
# The tests run repros on each Python that they find. This adds the newest two from conda-forge,
# if micromamba is here. Without them, those tests are skipped.
command -v micromamba >/dev/null || exit 0
install() {
    prefix="$PWD/.venv/pythons/$1"
    shift
    [ -x "$prefix/bin/python" ] ||
        micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$prefix" "$@" ||
        echo "The tests on $* will be skipped."
}
install 3.14 python=3.14 python-gil
install 3.14t python=3.14 python-freethreading
