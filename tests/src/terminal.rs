//! A command in a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::pty::{OpenptFlags, grantpt, ioctl_tiocgptpeer, openpt, unlockpt};

use crate::wait::within;
use crate::{Output, Workspace};

const PATIENCE: Duration = Duration::from_secs(60);

/// The command is killed if this is dropped early.
pub struct Terminal {
    child: Child,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    reading: JoinHandle<()>,
    /// How much of the screen earlier waits have used up.
    seen: usize,
}

impl Terminal {
    /// Runs a shell line, with the terminal as its controlling one and as all three streams.
    pub fn start(ws: &Workspace, line: &str) -> Terminal {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let near = openpt(flags).unwrap();
        grantpt(&near).and(unlockpt(&near)).unwrap();
        let far = ioctl_tiocgptpeer(&near, flags).unwrap();
        let [input, output, errors] = [(); 3].map(|()| far.try_clone().unwrap());
        let mut command = ws.command("setsid");
        command.args(["--ctty", "sh", "-c", &format!("stty rows 30 cols 100 && exec {line}")]).env("TERM", "xterm");
        let child = command.stdin(input).stdout(output).stderr(errors).spawn().unwrap();

        let (keyboard, screen) = (File::from(near), Arc::<Mutex<Vec<u8>>>::default());
        let (mut source, sink) = (keyboard.try_clone().unwrap(), screen.clone());
        let reading = thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = source.read(&mut chunk) {
                sink.lock().unwrap().extend(&chunk[..length]);
            }
        });
        Terminal { child, keyboard, screen, reading, seen: 0 }
    }

    /// Waits until `prompt` appears anew, and then types `keys`.
    #[track_caller]
    pub fn answer(mut self, prompt: &str, keys: &str) -> Self {
        let end = || Some(self.text().get(self.seen..)?.find(prompt)? + prompt.len());
        within(PATIENCE, Duration::from_millis(10), || end().is_some() || self.reading.is_finished());
        self.seen += end().unwrap_or_else(|| panic!("expected {prompt:?} in:\n{}", self.text()));
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for the end. Both of the output's texts are all that the terminal was sent.
    #[track_caller]
    pub fn wait(mut self) -> Output {
        let ended = within(PATIENCE, Duration::from_millis(10), || self.reading.is_finished());
        assert!(ended, "the command still runs:\n{}", self.text());
        Output::new(self.child.wait().unwrap(), self.text(), "")
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().unwrap()).into_owned()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
