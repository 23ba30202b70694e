#!/bin/sh
# Installs offeval from this bundle, with no network: ./install.sh [FOLDER] [--check]
# PYTHON names the interpreter, if it is not on the PATH.
for python in ${PYTHON:+"$PYTHON"} python@PYTHON@ python3; do
    if command -v "$python" >/dev/null; then
        exec "$python" -I "$(dirname "$0")/install.py" "$@"
    fi
done
echo "This bundle needs Python @PYTHON@, and none was found. Install it, or set PYTHON to its path." >&2
exit 2
