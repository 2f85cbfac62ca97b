//! What each key becomes.

use serde_json::json;

use crate::{App, each, names};

#[test]
fn container_keys_take_the_engines_names() {
    let web = App::web(
        r#"
command: serve --title "a b" 'c\d' e\ f "" x#y
entrypoint: []
domainname: example.com
hostname: front
user: "1000:1000"
working_dir: /srv
stdin_open: true
tty: "yes"
stop_signal: SIGINT
stop_grace_period: 1m30.5s
healthcheck: {test: curl -f localhost, interval: 1.5s, timeout: 500ms, retries: 3, start_period: 1h, start_interval: 2s}"#,
    );
    let expected = json!({
        "Cmd": ["serve", "--title", "a b", "c\\d", "e f", "", "x#y"], "Entrypoint": [], "Domainname": "example.com",
        "Hostname": "front", "User": "1000:1000", "WorkingDir": "/srv", "OpenStdin": true, "Tty": true,
        "StopSignal": "SIGINT", "StopTimeout": 90,
        "Healthcheck": {
            "Test": ["CMD-SHELL", "curl -f localhost"], "Interval": 1_500_000_000, "Timeout": 500_000_000, "Retries": 3,
            "StartPeriod": 3_600_000_000_000_i64, "StartInterval": 2_000_000_000,
        },
    });
    assert_eq!(web.service()["config"], expected);
    assert_eq!(
        App::web("healthcheck: {disable: true}").service()["config"],
        json!({"Healthcheck": {"Test": ["NONE"]}})
    );
}

#[test]
fn host_keys_take_the_engines_names() {
    let cases = [
        ("annotations: [a=b]", json!({"Annotations": {"a": "b"}})),
        ("cap_add: [NET_ADMIN]\ncap_drop: [ALL]", json!({"CapAdd": ["NET_ADMIN"], "CapDrop": ["ALL"]})),
        ("cgroup: host\ncgroup_parent: m.slice", json!({"CgroupnsMode": "host", "CgroupParent": "m.slice"})),
        (
            "cpus: 0.1\ncpuset: 0-1\ncpu_shares: 73",
            json!({"NanoCpus": 100_000_000, "CpusetCpus": "0-1", "CpuShares": 73}),
        ),
        (
            "cpu_period: 1000\ncpu_quota: '500'\ncpu_count: 2",
            json!({"CpuPeriod": 1000, "CpuQuota": 500, "CpuCount": 2}),
        ),
        ("cpu_rt_period: 9\ncpu_rt_runtime: 4", json!({"CpuRealtimePeriod": 9, "CpuRealtimeRuntime": 4})),
        ("device_cgroup_rules: ['c 1:3 mr']", json!({"DeviceCgroupRules": ["c 1:3 mr"]})),
        ("dns: 192.0.2.1\ndns_opt: [rotate]", json!({"Dns": ["192.0.2.1"], "DnsOptions": ["rotate"]})),
        (
            "dns: ''\ndns_search: lan\ngroup_add: [audio, 44]",
            json!({"DnsSearch": ["lan"], "GroupAdd": ["audio", "44"]}),
        ),
        ("extra_hosts: ['b:::1', 'a=[::2]', b=192.0.2.1]", json!({"ExtraHosts": ["a:::2", "b:::1", "b:192.0.2.1"]})),
        ("extra_hosts: {a: host-gateway}\ninit: false", json!({"ExtraHosts": ["a:host-gateway"], "Init": false})),
        (
            "logging: {driver: local, options: {max-file: 3}}",
            json!({"LogConfig": {"Type": "local", "Config": {"max-file": "3"}}}),
        ),
        ("mem_limit: 1.5GiB\nmemswap_limit: -1", json!({"Memory": 1_610_612_736, "MemorySwap": -1})),
        ("mem_reservation: 1k\nmem_swappiness: 10", json!({"MemoryReservation": 1024, "MemorySwappiness": 10})),
        ("oom_kill_disable: true\noom_score_adj: -500", json!({"OomKillDisable": true, "OomScoreAdj": -500})),
        ("pids_limit: 50\nshm_size: 64mb", json!({"PidsLimit": 50, "ShmSize": 67_108_864})),
        ("privileged: true\nread_only: true", json!({"Privileged": true, "ReadonlyRootfs": true})),
        ("restart: on-failure:3", json!({"RestartPolicy": {"Name": "on-failure", "MaximumRetryCount": 3}})),
        ("restart: no", json!({"RestartPolicy": {"Name": "no", "MaximumRetryCount": 0}})),
        ("runtime: runsc\nisolation: default", json!({"Runtime": "runsc", "Isolation": "default"})),
        ("storage_opt: {size: 1G}\nsysctls: [a.b=1]", json!({"StorageOpt": {"size": "1G"}, "Sysctls": {"a.b": "1"}})),
        ("tmpfs: [/run, '/tmp:size=1m,mode=1777']", json!({"Tmpfs": {"/run": "", "/tmp": "size=1m,mode=1777"}})),
        ("userns_mode: host\nuts: host", json!({"UsernsMode": "host", "UTSMode": "host"})),
        (
            "ulimits: {nproc: -1, nofile: {soft: 1, hard: 2}}",
            json!({"Ulimits": [{"Name": "nofile", "Soft": 1, "Hard": 2}, {"Name": "nproc", "Soft": -1, "Hard": -1}]}),
        ),
        (
            "blkio_config: {weight: 300, device_read_bps: [{path: /dev/sda, rate: 1mb}]}",
            json!({"BlkioWeight": 300, "BlkioDeviceReadBps": [{"Path": "/dev/sda", "Rate": 1_048_576}]}),
        ),
        (
            "security_opt: ['no-new-privileges:true', systempaths=unconfined, 'seccomp:./profile.json']",
            json!({"SecurityOpt": ["no-new-privileges:true", "seccomp={\"a\":1}"], "MaskedPaths": [], "ReadonlyPaths": []}),
        ),
        ("gpus: all", json!({"DeviceRequests": [{"Count": -1, "Capabilities": [["gpu"]]}]})),
        (
            "devices: ['/dev/a:/dev/b:r', vendor.com/gpu=0]",
            json!({
                "Devices": [{"PathOnHost": "/dev/a", "PathInContainer": "/dev/b", "CgroupPermissions": "r"}],
                "DeviceRequests": [{"Driver": "cdi", "DeviceIDs": ["vendor.com/gpu=0"]}],
            }),
        ),
        ("attach: false\ndevelop: {watch: []}\nx-note: 1\nuse_api_socket: false", json!({})),
    ];
    for (keys, expected) in cases {
        assert_eq!(App::web(keys).file("profile.json", "{ \"a\": 1 }").service()["host_config"], expected, "{keys}");
    }
}

#[test]
fn deploy_sets_replicas_limits_and_restarts() {
    let web = App::web(
        "
restart: always
deploy:
  replicas: 3
  update_config: {order: start-first}
  restart_policy: {condition: on-failure, max_attempts: 2}
  resources:
    limits: {cpus: '1.5', memory: 50M, pids: 9}
    reservations: {memory: 20M, devices: [{driver: nvidia, device_ids: ['0'], capabilities: [gpu]}]}",
    )
    .service();
    assert_eq!((&web["replicas"], &web["update_order"]), (&json!(3), &json!("start-first")));
    let expected = json!({
        "RestartPolicy": {"Name": "on-failure", "MaximumRetryCount": 2},
        "NanoCpus": 1_500_000_000, "Memory": 52_428_800, "PidsLimit": 9, "MemoryReservation": 20_971_520,
        "DeviceRequests": [{"Driver": "nvidia", "DeviceIDs": ["0"], "Capabilities": [["gpu"]]}],
    });
    assert_eq!(web["host_config"], expected);
}

#[test]
fn ports_are_spelled_out_once_each() {
    let web = App::web(
        "
ports: [80, '8000-8001:90-91', '7000-7009:70', '[::1]:53:53/UDP', '127.0.0.1::22', {target: 90, published: 8000}]
expose: [3000, 4000-4001/udp]",
    )
    .service();
    assert_eq!(each(&web["ports"], "/target"), json!([80, 90, 91, 70, 53, 22]));
    assert_eq!(
        each(&web["ports"], "/published"),
        json!([null, [8000, 8000], [8001, 8001], [7000, 7009], [53, 53], null])
    );
    assert_eq!(each(&web["ports"], "/address"), json!([null, null, null, null, "::1", "127.0.0.1"]));
    assert_eq!(web["ports"][4]["protocol"], "udp");
    assert_eq!(web["expose"], json!(["3000/tcp", "4000/udp", "4001/udp"]));
}

#[test]
fn mounts_configs_and_secrets() {
    let project = App::new(
        "
services:
  web:
    image: nginx
    volumes:
      - data:/data/:nocopy
      - /cache
      - ./site/../html:/html:ro,Z
      - /var/log:/log:rshared
      - {type: bind, source: ../up, target: /up, bind: {create_host_path: false}}
      - {type: tmpfs, target: /tmp, tmpfs: {size: 1k, mode: 01777}}
    secrets: [key, {source: token, target: t, uid: '7', mode: 0440}]
    configs: [motd, {source: host, target: /etc/h}]
volumes: {data: {driver: local, driver_opts: {type: tmpfs}, labels: [a=b]}, unused: }
secrets: {key: {file: ./key.pem}, token: {environment: TOKEN}, unused: {external: true}}
configs: {motd: {content: 'hi ${TOKEN}'}, host: {file: /etc/hosts}}",
    )
    .file(".env", "TOKEN=t0")
    .json();
    let mounts = &project["services"]["web"]["mounts"];
    let plain = json!({"propagation": null, "selinux": null});
    let sources = json!([
        {"Volume": {"key": "data", "no_copy": true, "subpath": null}},
        {"Volume": {"key": null, "no_copy": false, "subpath": null}},
        {"Folder": {"path": "html", "create": true, "options": {"propagation": null, "selinux": "Z"}}},
        {"Host": {"path": "/var/log", "create": true, "options": {"propagation": "rshared", "selinux": null}}},
        {"Folder": {"path": "../up", "create": false, "options": plain}},
        {"Tmpfs": {"size": 1024, "mode": 0o1777}},
        {"Folder": {"path": "key.pem", "create": false, "options": plain}},
        {"Inline": {"content": "t0", "uid": 7, "gid": null, "mode": 0o440}},
        {"Inline": {"content": "hi t0", "uid": null, "gid": null, "mode": null}},
        {"Host": {"path": "/etc/hosts", "create": false, "options": plain}},
    ]);
    assert_eq!(each(mounts, "/source"), sources);
    let targets =
        ["/data", "/cache", "/html", "/log", "/up", "/tmp", "/run/secrets/key", "/run/secrets/t", "/motd", "/etc/h"];
    assert_eq!(each(mounts, "/target"), json!(targets));
    assert_eq!(each(mounts, "/read_only"), json!([false, false, true, false, false, false, true, true, true, true]));
    let data = json!({"name": null, "external": false, "labels": {"a": "b"}, "driver": "local", "driver_opts": {"type": "tmpfs"}});
    assert_eq!(project["volumes"], json!({"data": data}));
}

#[test]
fn networks_and_their_endpoints() {
    let project = App::new(
        "
services:
  web:
    image: nginx
    mac_address: 02:42:ac:11:00:02
    networks:
      back: {aliases: [api], ipv4_address: 172.28.0.5, interface_name: eth9}
      proxy: {priority: 5}
      old:
  db: {image: postgres, external_links: [legacy]}
networks:
  back: {internal: true, ipam: {config: [{subnet: 172.28.0.0/16, gateway: 172.28.0.1}]}}
  proxy: {external: true}
  old: {external: {name: older}}
  unused:",
    )
    .json();
    let (networks, web) = (&project["networks"], &project["services"]["web"]["networks"]);
    assert_eq!(names(networks), ["back", "default", "old", "proxy"]);
    let pools = json!([{"Subnet": "172.28.0.0/16", "Gateway": "172.28.0.1"}]);
    assert_eq!(networks["back"]["config"], json!({"Internal": true, "IPAM": {"Config": pools}}));
    assert_eq!(networks["proxy"], json!({"name": "proxy", "external": true, "labels": {}, "config": {}}));
    assert_eq!(networks["old"]["name"], "older");
    let endpoint = json!({"IPAMConfig": {"IPv4Address": "172.28.0.5"}, "DriverOpts": {"com.docker.network.endpoint.ifname": "eth9"}});
    assert_eq!(web["back"], json!({"aliases": ["api"], "priority": 0, "endpoint": endpoint}));
    assert_eq!(web["proxy"]["endpoint"], json!({"MacAddress": "02:42:ac:11:00:02"}));
    assert_eq!(project["services"]["db"]["networks"]["default"]["endpoint"], json!({"Links": ["legacy:legacy"]}));
}

#[test]
fn references_imply_dependencies() {
    let web = App::new(
        "
services:
  web:
    image: nginx
    network_mode: service:vpn
    pid: host
    links: ['db:sql']
    volumes_from: ['store:ro', 'container:old']
    depends_on:
      db: {condition: service_healthy}
      debug: {condition: service_started, required: false}
  vpn: {image: a}
  db: {image: b}
  store: {image: c}
  debug: {image: d, profiles: [debug]}",
    )
    .service();
    let expected = json!({
        "db": {"condition": "healthy", "restart": false},
        "store": {"condition": "started", "restart": false},
        "vpn": {"condition": "started", "restart": true},
    });
    assert_eq!(web["depends_on"], expected);
    assert_eq!((&web["network_mode"], &web["pid"]), (&json!({"Service": "vpn"}), &json!({"Engine": "host"})));
    assert_eq!((&web["networks"], &web["links"]), (&json!({}), &json!([["db", "sql"]])));
    let from =
        json!([{"source": {"Service": "store"}, "read_only": true}, {"source": {"Engine": "old"}, "read_only": false}]);
    assert_eq!(web["volumes_from"], from);
}

#[test]
fn builds() {
    let build = App::web("build: {context: ./app, dockerfile: ../Web.Dockerfile, args: [A=1, B, C], target: prod}");
    let build = &build.file(".env", "B=2").service()["build"];
    assert_eq!((&build["context"], &build["dockerfile"]), (&json!("app"), &json!({"Path": "Web.Dockerfile"})));
    assert_eq!((&build["args"], &build["target"]), (&json!({"A": "1", "B": "2"}), &json!("prod")));
    assert_eq!(App::web("build: .").service()["build"]["dockerfile"], json!({"Path": "Dockerfile"}));
    let inline = App::web("build: {dockerfile_inline: FROM a}").service();
    assert_eq!(
        (&inline["build"]["context"], &inline["build"]["dockerfile"]),
        (&json!(""), &json!({"Inline": "FROM a"}))
    );
}
