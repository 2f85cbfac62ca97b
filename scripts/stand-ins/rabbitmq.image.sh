# shellcheck shell=bash disable=SC2034,SC2154
# Sourced by scripts/stand-in.

rabbitmq_image() {
    busybox_image
    conda_env rabbitmq rabbitmq-server=4.2.5 --relocate-prefix /usr/local
    local prefix=$tools/conda/rabbitmq erlang=/usr/local/lib/erlang name
    programs "$prefix" "$prefix"/lib/erlang/{erts-*/bin/{beam.smp,erlexec,erl_call,epmd},lib/crypto-*/priv/lib/crypto.so}
    tar -C "$prefix/lib" -c --exclude={src,c_src,doc,examples,include,'*.a'} \
        --exclude={common_test,debugger,dialyzer,diameter,edoc,et,eunit,ftp,megaco,observer,reltool,snmp,ssh,tftp,wx}'-[0-9]*' erlang |
        tar -C "$root/usr/local/lib" -x
    mkdir -p "$root"/opt/{erlang/{bin,lib},rabbitmq/escript}
    ln -s "$erlang" "$root/opt/erlang/lib"
    for name in epmd erl escript; do ln -s "$erlang/bin/$name" "$root/opt/erlang/bin"; done
    cp -r "$prefix"/lib/rabbitmq/{plugins,sbin} "$root/opt/rabbitmq"
    cp "$prefix"/lib/rabbitmq/escript/rabbitmq{ctl,-diagnostics} "$root/opt/rabbitmq/escript"
    sed -i 's/^SYS_PREFIX=.*/SYS_PREFIX=/' "$root/opt/rabbitmq/sbin/rabbitmq-defaults"
    put "$repo/scripts/stand-ins/rabbitmq.sh" /usr/local/bin/docker-entrypoint.sh
    user rabbitmq 100 /var/lib/rabbitmq /etc/rabbitmq /etc/rabbitmq/conf.d /var/log/rabbitmq
    # As in the official image, the guest may log in from anywhere and metrics are open.
    printf '%s\n' 'loopback_users.guest = false' 'log.console = true' >"$root/etc/rabbitmq/conf.d/10-defaults.conf"
    echo '[rabbitmq_prometheus].' >"$root/etc/rabbitmq/enabled_plugins"
    settings+=(
        'ENV PATH=/opt/rabbitmq/sbin:/opt/erlang/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin'
        'ENV HOME=/var/lib/rabbitmq LANG=C.UTF-8 RUNNING_UNDER_SYSTEMD=true ERLANG_INSTALL_PATH_PREFIX=/opt/erlang'
        'ENV RABBITMQ_DATA_DIR=/var/lib/rabbitmq RABBITMQ_HOME=/opt/rabbitmq RABBITMQ_VERSION=4.2.5'
        'VOLUME /var/lib/rabbitmq' 'EXPOSE 4369 5671 5672 15691 15692 25672'
        'ENTRYPOINT ["docker-entrypoint.sh"]' 'CMD ["rabbitmq-server"]'
    )
}
