#!/bin/sh
# Double-click: sets Reins up if that is needed, in a terminal that shows how it goes, and opens the window.
cd "$(dirname "$0")/../.." || exit 1
PATH="$PATH:/opt/homebrew/bin:/usr/local/bin:/Library/Frameworks/Python.framework/Versions/Current/bin:/usr/bin:/bin"
for python in python3 python3.13 python3.12 python3.11 python3.14; do
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
    python=
done
if [ -z "$python" ]; then
    echo "Reins needs Python 3.11 or newer: https://www.python.org/downloads/"
elif "$python" start detach; then
    exit 0
fi
echo "Press Enter to close."
read -r _
exit 1
