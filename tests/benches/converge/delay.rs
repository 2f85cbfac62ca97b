//! SSH over a slow link.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use plugwire_tests::{Bed, Sshd, Workspace};

const ONE_WAY: Duration = Duration::from_millis(25);

/// Gives an sshd that the workspace may use, and its address behind a round trip of 50 ms.
pub fn distant(bed: &Bed, ws: &Workspace) -> (Sshd, String) {
    // The peers open more connections at once than sshd takes by default.
    let sshd = Sshd::start_with(bed, &["MaxStartups 200"]);
    sshd.authorize(ws);
    let (listener, port) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap(), sshd.port());
    let mut config = std::fs::File::options().append(true).open(ws.home().join(".ssh/config")).unwrap();
    writeln!(config, "HostKeyAlias [127.0.0.1]:{port}").unwrap();
    let target = format!("ssh://root@{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let Ok(far) = TcpStream::connect((Ipv4Addr::LOCALHOST, port)) else { return };
            // The handshake of TCP itself takes one round trip.
            let opens = Instant::now() + 2 * ONE_WAY;
            carry(near.try_clone().unwrap(), far.try_clone().unwrap(), opens);
            carry(far, near, opens);
        }
    });
    (sshd, target)
}

fn carry(mut from: TcpStream, mut to: TcpStream, opens: Instant) {
    let (sender, queue) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            sender.send((Instant::now().max(opens) + ONE_WAY, buffer[..length].to_vec())).ok();
        }
    });
    thread::spawn(move || {
        to.set_nodelay(true)?;
        for (due, bytes) in queue {
            thread::sleep(due - Instant::now());
            to.write_all(&bytes)?;
        }
        to.shutdown(Shutdown::Write)
    });
}
