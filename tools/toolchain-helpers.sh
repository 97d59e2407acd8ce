# shellcheck shell=sh disable=SC2030,SC2031,SC2154
# What a script in tools/toolchains may call. It runs under `set -eu`, every time, so each helper skips finished work.
# tools/install-toolchains sets $tools and $folder. A script's own folder is $prefix, and its name is $toolchain.

# needs NAME...: installs these toolchains.
needs() {
    for wanted; do
        [ -f "$tools/toolchains/$wanted" ] ||
            fail "There is no toolchain named $wanted. There are: $(cd "$tools/toolchains" && echo *)"
        (
            toolchain=$wanted
            prefix=$folder/$toolchain
            : >"$folder/env.d/$toolchain"
            # shellcheck source=/dev/null
            . "$tools/toolchains/$toolchain"
        )
    done
}

# remember VARIABLE VALUE: exports this from the env file, which every backend's tests share.
remember() {
    echo "export $1=\"$2\"" >>"$folder/env.d/$toolchain"
}

# apt_packages PACKAGE...: installs these and what they depend on, for everyone if it can, or else for this user.
apt_packages() {
    require_apt "$@"
    if are_installed "$@"; then
        return
    elif [ "$(id -u)" = 0 ]; then
        install_for_everyone env "$@"
    elif sudo -n true 2>/dev/null; then
        install_for_everyone sudo "$@"
    else
        once "$folder/root" unpack_for_this_user "$@"
    fi
}

# apt_path PATH: prints where apt_packages put a file, such as /usr/include/level_zero/ze_api.h.
apt_path() {
    if [ -e "$folder/root$1" ]; then echo "$folder/root$1"; else echo "$1"; fi
}

# apt_files PACKAGE...: unpacks only these under $prefix/files. It suits headers, and drivers that must not register.
apt_files() {
    require_apt "$@"
    once "$prefix/files" unpack_without_dependencies "$@"
}

# conda_environment NAME SPECIFICATION...: makes the environment $prefix/NAME from conda-forge.
conda_environment() {
    once "$prefix/$1" create_environment "$@"
}

# pip_files NAME ARGUMENT...: unpacks the wheels that these arguments of pip name in $prefix/NAME, and no others.
pip_files() {
    once "$prefix/$1" unpack_wheels "$@"
}

# once DIRECTORY COMMAND...: runs the command, unless it has filled this directory already.
once() (
    stamp=$1/.done-$(shift && echo "$@" | cksum | tr ' ' -)
    shift
    if [ ! -f "$stamp" ]; then
        "$@"
        touch "$stamp"
    fi
)

fail() {
    echo "$*" >&2
    exit 1
}

create_environment() {
    command -v micromamba >/dev/null || fail "The toolchain $toolchain takes packages from conda-forge, with micromamba," \
        "which is not on PATH. It is one program that needs no root: put it on PATH as its manual says under" \
        "'Micromamba Installation', or install it with Homebrew or conda. Then run this again."
    environment=$prefix/$1
    shift
    rm -rf "$environment"
    micromamba create --yes --quiet --root-prefix "$folder/mamba" --prefix "$environment" \
        --override-channels --channel conda-forge "$@"
}

unpack_wheels() {
    destination=$prefix/$1
    shift
    rm -rf "$destination"
    # Debian's Python has pip only inside an environment.
    once "$folder/pip" "${PYTHON:-python3}" -m venv "$folder/pip"
    "$folder/pip/bin/pip" install --quiet --disable-pip-version-check --no-deps --no-compile --only-binary :all: \
        --target "$destination" "$@"
}

require_apt() {
    command -v apt-get >/dev/null || fail "This system has no apt. Install its counterparts of these packages: $*"
}

are_installed() {
    for package; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || return 1
    done
}

install_for_everyone() {
    as_root=$1
    shift
    mkdir -p "$folder/apt"
    once "$folder/apt" "$as_root" apt-get update -qq
    "$as_root" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "$@"
}

# Runs apt-get on lists and a cache of our own, which needs no root.
own_apt() {
    apt-get -qq -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)" \
        -o Dir::State::Lists="$folder/apt/lists" -o Dir::Cache="$folder/apt" "$@"
}

update_own_lists() {
    mkdir -p "$folder/apt/lists/partial" "$folder/apt/archives/partial"
    once "$folder/apt" own_apt update
}

unpack_without_dependencies() {
    update_own_lists
    rm -rf "$folder/apt/files"
    mkdir -p "$folder/apt/files" "$prefix/files"
    (cd "$folder/apt/files" && own_apt download "$@")
    for archive in "$folder"/apt/files/*.deb; do
        dpkg -x "$archive" "$prefix/files"
    done
}

unpack_for_this_user() {
    root=$folder/root
    mkdir -p "$root"
    update_own_lists
    own_apt install -y --download-only --no-install-recommends "$@"
    for archive in "$folder"/apt/archives/*.deb; do
        once "$root" dpkg -x "$archive" "$root"
    done
    relocate
}

# Makes the compilers, the linker (which PoCL runs too) and the loaders look under $root.
relocate() {
    machine=$(uname -m)-linux-gnu
    libraries=$root/usr/lib/$machine:$root/lib/$machine
    for directory in "$root/usr/lib/gcc/$machine"/*; do
        [ ! -d "$directory" ] || libraries=$libraries:$directory
    done
    if [ -f "$root/usr/lib/$machine/libc.so" ]; then
        sed -i "s| /usr/lib/| $root/usr/lib/|g" "$root/usr/lib/$machine/libc.so"
    fi
    if [ -L "$root/usr/bin/g++" ]; then
        mv "$root/usr/bin/g++" "$root/usr/bin/g++-unpacked"
        printf '#!/bin/sh\nexec g++-unpacked -idirafter "%s" -idirafter "%s" "$@"\n' \
            "$root/usr/include" "$root/usr/include/$machine" >"$root/usr/bin/g++"
        chmod +x "$root/usr/bin/g++"
        ln -sf g++ "$root/usr/bin/c++"
    fi
    for manifest in "$root"/usr/share/vulkan/icd.d/*.json; do
        [ ! -f "$manifest" ] || sed -i "s|\"/usr/lib/|\"$root/usr/lib/|" "$manifest"
    done
    mkdir -p "$folder/include"
    for headers in "$root/usr/include/vulkan" "$root/usr/include/vk_video"; do
        [ ! -d "$headers" ] || ln -sf "$headers" "$folder/include"
    done
    {
        echo "export PATH=\"$root/usr/bin:\$PATH\" LIBRARY_PATH=\"$libraries\""
        echo "export LD_LIBRARY_PATH=\"$libraries\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}\""
        [ ! -d "$root/etc/OpenCL/vendors" ] || echo "export OCL_ICD_VENDORS=\"$root/etc/OpenCL/vendors\""
        echo "export CPLUS_INCLUDE_PATH=\"$folder/include\" XDG_DATA_DIRS=\"$root/usr/share:/usr/local/share:/usr/share\""
    } >"$folder/env.d/0-unpacked"
}
