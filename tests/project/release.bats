# The ways in which hm-consume reaches a user, each tried outside the checkout.
load ../support/helpers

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
    (cd "${version/ /-}" && ./configure -q --prefix=/opt/hm && make -s -j2 install DESTDIR="$T/stage")
    [[ ! -e used ]]
    does_the_main_job stage/opt/hm/bin/hm-consume
    (cd stage/opt/hm/share && ls man/man1/hm-consume.1 man/man7/hm-consume-worker.7 \
        bash-completion/completions/hm-consume zsh/site-functions/_hm-consume \
        fish/vendor_completions.d/hm-consume.fish)
    grep '^ExecStart=/opt/hm/bin/hm-consume ' stage/opt/hm/share/systemd/user/*.service
    make -s -C "${version/ /-}" uninstall DESTDIR="$T/stage"
    same "$(find stage -type f)" ""
}

@test "the Debian package is hardened, has no lintian errors, and does the main job" {
    need dh lintian
    rm -f "$HM_BUILD"/*.deb
    make -s -C "$HM_BUILD" deb
    lintian --allow-root --fail-on error "$HM_BUILD"/*.deb
    has "$(dpkg-deb --field "$HM_BUILD"/*.deb Depends)" libcjson1 libssl3
    dpkg-deb --extract "$HM_BUILD"/*.deb unpacked
    has "$(readelf -dW --dyn-syms unpacked/usr/bin/hm-consume)" BIND_NOW PIE __stack_chk_fail printf_chk
    [[ -f unpacked/usr/share/zsh/vendor-completions/_hm-consume ]]
    does_the_main_job unpacked/usr/bin/hm-consume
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
    script dpkg-query <<<'[[ $3 != absent ]] && printf "installed "'
    script apt-get <<<'echo "$*" >>"$T/log"'
    script sudo <<<'"$@"'
    exits 0 bootstrap packages present
    [[ ! -e log ]]
    exits 0 bootstrap packages present absent
    has "$err" "installing absent"
    has "$(<log)" "install -y --no-install-recommends absent"
    lacks "$(<log)" present
}
