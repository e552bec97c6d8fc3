# The ways in which hm-consume reaches a user, each tried outside the checkout.
load ../support/helpers

# These builds are about what is in them, not about how fast it is.
export CFLAGS=-O0

does_the_main_job() {
    put p_2.json
    put_folder p_1
    exits 0 "$1" --once --archive "$FAR" in cat
    printed p_1 p_2
    holds "$FAR" p_1 p_2.json
}

@test "the tarball builds without Autotools or git, installs under DESTDIR and uninstalls" {
    make -s -C "$HM_BUILD" dist
    version=$(hm-consume --version)
    tar -xf "$HM_BUILD/${version/ /-}.tar.gz"
    for tool in git autoreconf autoconf autoheader {automake,aclocal}{,-1.16,-1.17,-1.18}; do
        script "$tool" <<<'touch "$T/used"; exit 1'
    done
    PATIENCE=600 exits 0 "${version/ /-}/contrib/bootstrap" demo
    build=${version/ /-}/.build/main
    make -s -C "$build" install prefix=/opt/hm DESTDIR="$T/stage"
    [[ ! -e used ]]
    does_the_main_job stage/opt/hm/bin/hm-consume
    (cd stage/opt/hm/share && ls man/man1/hm-consume.1 man/man7/hm-consume{,-recipes,-worker}.7 \
        bash-completion/completions/hm-consume zsh/site-functions/_hm-consume \
        fish/vendor_completions.d/hm-consume.fish doc/hm-consume/NEWS)
    same "$(cat stage/opt/hm/share/man/*/* "${version/ /-}"/man/* | grep '^\.Os' | sort -u)" ".Os $version"
    grep '^ExecStart=/opt/hm/bin/hm-consume ' stage/opt/hm/share/doc/hm-consume/examples/recommended.conf
    grep '^ExecStart=/opt/hm/bin/hm-consume ' stage/opt/hm/share/systemd/user/*.service
    make -s -C "$build" uninstall prefix=/opt/hm DESTDIR="$T/stage"
    same "$(find stage -type f -o -name 'hm-consume*')" ""
}

@test "the unit goes where --with-systemduserunitdir says, or nowhere" {
    for place in /units no; do
        "$ROOT/configure" -q -C --with-systemduserunitdir=$place
        make -s install-data-local DESTDIR="$T/stage-${place#/}"
    done
    same "$(find stage-* -name '*.service')" stage-units/units/hm-consume@.service
}

# The scratch root is this machine's own, under an overlay that takes every change.
install_package() {
    mkdir layers root
    mount -t tmpfs none layers
    mkdir layers/{upper,work}
    mount -t overlay -o lowerdir=/,upperdir=layers/upper,workdir=layers/work none root
    mount --bind /dev root/dev
    mount -t proc none root/proc
    cp "$HM_BUILD"/*.deb root/package.deb
    chroot root env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin sh -ec 'dpkg --install /package.deb >&2
        echo hello >/hello.txt
        /usr/share/doc/hm-consume/examples/hm-feed --folder /stream /hello.txt >&2
        hm-consume --once /stream cat
        ls /usr/share/man/man7/hm-consume-recipes.7.gz /usr/lib/systemd/user/hm-consume@.service | wc -l
        dpkg --purge hm-consume >&2
        ! test -e /usr/bin/hm-consume' >installed
}

@test "the Debian package is hardened, has no lintian errors, installs and does the main job" {
    need dh lintian
    rm -f "$HM_BUILD"/*.deb
    env -u CFLAGS make -s -C "$HM_BUILD" deb
    lintian --allow-root --fail-on error "$HM_BUILD"/*.deb
    has "$(dpkg-deb --field "$HM_BUILD"/*.deb Depends)" libcjson1 libssl3
    dpkg-deb --extract "$HM_BUILD"/*.deb unpacked
    has "$(readelf -dW --dyn-syms unpacked/usr/bin/hm-consume)" BIND_NOW PIE __stack_chk_fail printf_chk
    [[ -f unpacked/usr/share/zsh/vendor-completions/_hm-consume ]]
    compgen -G 'unpacked/usr/share/doc/hm-consume/NEWS*'
    isolated install_package
    same "$(words installed)" "hello 2"
}

@test "a fresh clone runs the demo, does the main job, and stays clean" {
    need git
    git clone -q "file://$ROOT" clone
    PATIENCE=600 exits 0 clone/contrib/bootstrap demo
    has "$out" dates "To install it"
    same "$(git -C clone status --porcelain)" ""
    does_the_main_job clone/.build/main/hm-consume
}

@test "bootstrap installs only what is missing, and says which" {
    need dpkg-query
    ours=$(dpkg --print-architecture)
    export DPKG_ADMINDIR=$T
    printf 'Package: %s\nArchitecture: %s\nStatus: %s\nVersion: 1\n\n' \
        native "$ours" "install ok installed" \
        neutral all "install ok installed" \
        foreign m68k "install ok installed" \
        removed "$ours" "deinstall ok config-files" >status
    script apt-get <<<'echo "$*" >>"$T/log"'
    script sudo <<<'"$@"'
    exits 0 bootstrap packages native neutral foreign:m68k
    [[ ! -e log ]]
    exits 0 bootstrap packages native absent removed foreign native:m68k
    has "$err" "installing absent removed foreign native:m68k"
    has "$(<log)" "install -y --no-install-recommends absent removed foreign native:m68k"
}

@test "elsewhere, bootstrap names the packages for that system" {
    for pair in dnf:cjson-devel apk:cjson-dev pacman:cjson brew:openssl@3; do
        rm -rf bare
        mkdir bare
        ln -s "$(command -v bash)" "$(command -v dirname)" bare
        ln -s /bin/false "bare/${pair%:*}"
        exits 0 env PATH="$T/bare" "$ROOT/contrib/bootstrap" packages gcc
        has "$err" "${pair%:*} " "${pair#*:}"
    done
}
