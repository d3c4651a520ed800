#!/bin/sh
# Double-click: sets Reins up if that is needed, in a terminal that shows how it goes, and opens the window.
cd "$(command -p dirname "$0")/../.." || exit 1

# Any Python 3.6 or newer will do, since start finds a suitable one.
find_python() {
    for name in .tools/python/cpython-3.*.*/bin/python3 python3 python3.13 python3.12 python3.11 python3.14 \
        /opt/homebrew/bin/python3.1[1-4] /Library/Frameworks/Python.framework/Versions/Current/bin/python3; do
        python=$(command -v "$name") || continue
        # Until Apple's developer tools are installed, macOS' own python3 only offers to install them.
        if [ "$python" != /usr/bin/python3 ] || [ ! -x /usr/bin/xcode-select ] || xcode-select -p >/dev/null 2>&1; then
            "$python" -c 'import sys; sys.exit(sys.version_info < (3, 6))' 2>/dev/null && return
        fi
    done
    return 1
}

if find_python || { /bin/sh core/installer/get_python.sh && find_python; }; then
    "$python" start detach && exit 0
fi
echo "Press Enter to close."
read -r _
exit 1
