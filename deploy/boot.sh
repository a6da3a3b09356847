# shellcheck shell=bash
# The Pi's boot files, for install.sh. Each function takes the folder that holds them.

BEGIN='# doorvault begins: install.sh rewrites this block'
END='# doorvault ends'

# The boot partition is FAT, and a Pi with half a config.txt does not start.
replace_file() {
    if [ "$2" != "$(cat "$1")" ]; then
        printf '%s\n' "$2" >"$1.new"
        sync "$1.new"
        mv "$1.new" "$1"
        sync "$(dirname "$1")"
        echo "changed $1; reboot for that to take effect"
    fi
}

without_block() {
    sed "/^$BEGIN/,/^$END/d" "$1/config.txt"
}

# The second argument is the lines. A dtparam belongs to the last overlay before it, unless an empty dtoverlay= closes
# that; the empty one must not be the file's first, where it would keep a HAT's overlay from loading.
set_boot_block() {
    local rest close=''
    rest=$(without_block "$1")
    if grep -q '^dtoverlay=' <<<"$rest"; then
        close=$'dtoverlay=\n'
    fi
    replace_file "$1/config.txt" "$rest"$'\n'"$BEGIN"$'\n[all]\n'"$close$2"$'\n'"$END"
}

remove_boot_block() {
    replace_file "$1/config.txt" "$(without_block "$1")"
}

remove_serial_console() {
    replace_file "$1/cmdline.txt" "$(sed -E 's/(^| )console=(serial0|ttyAMA0|ttyS0)(,[^ ]*)?//g; s/^ //' "$1/cmdline.txt")"
}

# A Pi boots with the memory controller off, and without it the units' MemorySwapMax=0 does nothing.
enable_memory_controller() {
    local words
    words=$(sed -E '1!d; s/(^| )cgroup_disable=memory( |$)/ /g; s/^ //; s/[[:space:]]+$//' "$1/cmdline.txt")
    if [[ " $words " != *" cgroup_enable=memory "* ]]; then
        words+=' cgroup_enable=memory'
    fi
    replace_file "$1/cmdline.txt" "$words"
}
