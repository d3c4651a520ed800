#!/bin/sh
# Downloads uv, and with it a Python, into the checkout's .tools. Run it from the checkout.
PATH="$PATH:$(command -p getconf PATH)"
python=${REINS_ANY_PYTHON:-python3}

fail() {
    echo "$*" >&2
    echo "You can also install Python 3.13 yourself, from https://www.python.org/downloads/" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null
}

download() {
    if has curl; then
        curl --fail --location --silent --show-error --netrc-optional --connect-timeout 30 --speed-limit 1 \
            --output "$2" "$1"
    elif has wget; then
        wget --no-verbose --timeout=30 --tries=2 --output-document="$2" "$1"
    elif has "$python"; then
        "$python" -c 'import sys, urllib.request; urllib.request.urlretrieve(*sys.argv[1:])' "$1" "$2"
    else
        fail "Reins needs curl or wget to download a Python."
    fi || fail "uv cannot be downloaded, for the reason above. Behind a proxy, set HTTPS_PROXY. For a mirror, set PIP_INDEX_URL."
}

is_genuine() {
    [ -f "$1" ] && { sha256sum "$1" 2>/dev/null || shasum -a 256 "$1"; } | grep -q "^$hash "
}

system=$(uname -s)-$(uname -m)
[ "$(/usr/sbin/sysctl -n hw.optional.arm64 2>/dev/null)" = 1 ] && system=Darwin-arm64 # also under Rosetta
# shellcheck disable=SC2046
set -- $(grep "^$system " core/installer/uv_wheels.txt)
[ $# = 3 ] || { echo "torch has no wheel for $system, so Reins cannot be set up here." >&2 && exit 1; }
hash=$2
wheel=$3
uv=.tools/${wheel%%-py3-*}.data/scripts/uv

if [ ! -x "$uv" ]; then
    echo "Downloading uv, which gets a Python for Reins alone..." >&2
    work=.tools/download-$$
    mkdir -p "$work" || fail "Reins cannot write to its folder, $PWD."
    trap 'rm -rf "$work"' EXIT
    trap 'exit 130' INT TERM HUP
    index=${UV_DEFAULT_INDEX:-${UV_INDEX_URL:-${PIP_INDEX_URL:-https://pypi.org/simple}}}
    page=$(echo "${index%/}/uv/" | sed 's/^[A-Za-z0-9_-]*=//') # uv allows NAME=URL
    site=$(echo "$page" | cut -d / -f 1-3)
    download "$page" "$work/page"
    link=$(tr "\"'#" '\n' <"$work/page" | grep -F "$wheel" | grep -v '[<>]' | head -n 1)
    host=${site#*//}
    host=${host##*@}
    case $link in
    "") fail "The package index does not offer $wheel. If you use a mirror, check its address." ;;
    *"//$host/"*) link=$site/${link#*"//$host/"} ;; # with the index's password
    *://*) ;;
    //*) link=${site%%//*}$link ;;
    /*) link=$site$link ;;
    *)
        while [ "${link#../}" != "$link" ]; do
            link=${link#../}
            page=${page%/*/}/
        done
        link=$page$link
        ;;
    esac
    download "$link" "$work/uv.zip"
    is_genuine "$work/uv.zip" || fail "The download of uv does not have the expected SHA-256, so it was thrown away."
    unzip -q "$work/uv.zip" -d "$work" 2>/dev/null || "$python" -m zipfile -e "$work/uv.zip" "$work" ||
        fail "uv cannot be unpacked. That needs unzip, and room on the disk."
    { chmod +x "$work/${uv#.tools/}" && mkdir -p "${uv%/*}" && mv "$work/${uv#.tools/}" "$uv"; } || exit 1
fi

"$uv" python install --no-cache --no-bin --no-registry --system-certs --install-dir "$PWD/.tools/python" '>=3.11,<3.14' ||
    fail "uv cannot get a Python, for the reason above. For a mirror, set UV_PYTHON_INSTALL_MIRROR."
