#!/bin/sh
# Double-click, or choose "Run as a program". A file manager gives it no terminal, so it opens one.
set_up="$(command -p dirname "$(command -p readlink -f "$0")")/Reins-macOS.command"  # plain sh, and as good here
if [ ! -t 1 ]; then
    for terminal in "gnome-terminal --" "ptyxis --" "konsole -e" "xfce4-terminal -x" "x-terminal-emulator -e" "xterm -e"; do
        # shellcheck disable=SC2086
        command -v "${terminal% *}" >/dev/null && exec $terminal /bin/sh "$set_up"
    done
fi
exec /bin/sh "$set_up"
