//! Steady traffic, to see whether a change loses requests.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::http;

const SENDERS: usize = 3;
const PAUSE: Duration = Duration::from_millis(25);
/// With the pause, this also bounds the number of requests.
const LONGEST: Duration = Duration::from_secs(600);

/// Up to 120 requests a second, until stopped or dropped.
pub struct Load {
    stopped: Arc<AtomicBool>,
    senders: Vec<JoinHandle<Tally>>,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub sent: usize,
    /// When and how each request failed that got no 2xx answer.
    pub failures: Vec<String>,
}

impl Load {
    pub fn start(port: u16, host: &str, path: &str) -> Load {
        let stopped = Arc::new(AtomicBool::new(false));
        let sender = |_| {
            let (stopped, host, path) = (stopped.clone(), host.to_owned(), path.to_owned());
            thread::spawn(move || send(port, &host, &path, &stopped))
        };
        Load { senders: (0..SENDERS).map(sender).collect(), stopped }
    }

    pub fn stop(mut self) -> Tally {
        self.stopped.store(true, Ordering::Relaxed);
        let mut total = Tally::default();
        for sender in self.senders.drain(..) {
            let tally = sender.join().expect("the load lasted until it was stopped");
            total.sent += tally.sent;
            total.failures.extend(tally.failures);
        }
        total
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::Relaxed);
    }
}

fn send(port: u16, host: &str, path: &str, stopped: &AtomicBool) -> Tally {
    let started = Instant::now();
    let mut tally = Tally::default();
    while !stopped.load(Ordering::Relaxed) {
        let at = started.elapsed();
        assert!(at < LONGEST, "the load was not stopped within {LONGEST:?}");
        tally.sent += 1;
        match http::get(port, host, path) {
            Ok(response) if (200..300).contains(&response.status) => {}
            Ok(response) => tally.failures.push(format!("at {at:.2?}: {} {}", response.status, response.body.trim())),
            Err(error) => tally.failures.push(format!("at {at:.2?}: {error}")),
        }
        thread::sleep(PAUSE);
    }
    tally
}
