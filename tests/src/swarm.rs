//! Private engines as one Swarm, on a network of their own.

use std::fs::File;
use std::io::Read;
use std::os::fd::AsRawFd;
use std::process::{Command, Stdio};

use crate::bed::search_path;
use crate::{Bed, Running};

fn run(bed: &Bed, line: &str) {
    let words: Vec<_> = line.split(' ').collect();
    bed.inside(|| Running::start(bed.command(words[0]).args(&words[1..])).wait().ok());
}

/// Makes `manager` the leader of a new Swarm, and gives its workers. Each node has the label `n`: 0 for the manager.
pub fn form_swarm(manager: &Bed, workers: usize) -> Vec<Bed> {
    let address = |n: usize| format!("192.168.77.{}", n + 1);
    let others: Vec<_> = std::thread::scope(|scope| {
        let starting: Vec<_> = (0..workers).map(|_| scope.spawn(|| manager.another())).collect();
        starting.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    // The switch has a namespace of its own, so that it outlives any node.
    let switch = Switch::new();
    switch.run("ip link add switch type bridge");
    switch.run("ip link set switch up");
    for (n, node) in [manager].into_iter().chain(&others).enumerate() {
        switch.run(&format!("ip link add port{n} type veth peer name lan netns {}", node.pid()));
        switch.run(&format!("ip link set port{n} master switch up"));
        run(node, &format!("ip address add {}/24 dev lan", address(n)));
        plug_in(node, true);
        if n == 0 {
            node.docker(&["swarm", "init", "--advertise-addr", &address(0), "--dispatcher-heartbeat", "3s"]);
        } else {
            node.docker(&[
                "swarm",
                "join",
                "--token",
                &manager.docker(&["swarm", "join-token", "-q", "worker"]),
                &address(0),
            ]);
        }
        let id = node.docker(&["info", "-f", "{{.Swarm.NodeID}}"]);
        manager.docker(&["node", "update", "--label-add", &format!("n={n}"), &id]);
        node.keep(switch.0.try_clone().unwrap());
    }
    others
}

/// Connects a node to the others, or cuts it off while it keeps running.
pub fn plug_in(node: &Bed, is_in: bool) {
    run(node, if is_in { "ip link set lan up" } else { "ip link set lan down" });
}

/// A network namespace, which lasts for as long as it is open.
struct Switch(File);

impl Switch {
    fn new() -> Self {
        let mut holder = Command::new("unshare")
            .args(["--net", "sh", "-c", "echo && cat"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        holder.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let namespace = File::open(format!("/proc/{}/ns/net", holder.id())).unwrap();
        holder.wait().unwrap();
        Self(namespace)
    }

    fn run(&self, line: &str) {
        let namespace = format!("--net=/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd());
        Running::start(Command::new("nsenter").env("PATH", search_path()).arg(namespace).args(line.split(' ')))
            .wait()
            .ok();
    }
}
