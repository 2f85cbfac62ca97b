//! A proxy before the engine that records calls, injects faults and shifts the engine's clock.

use std::io::{self, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use crate::Bed;
use crate::wire::{Framing, Head};

/// How long a call whose reply is to be lost may stay silent. Some, such as `/events`, never complete.
const LOST_REPLY_PATIENCE: Duration = Duration::from_secs(30);

/// What goes wrong, and at which call.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    /// Counts the calls that pass `filter`, from 1, starting when the fault is armed.
    pub nth: usize,
    /// Sees each call as [`Proxy::calls`] lists it.
    pub filter: fn(&str) -> bool,
    pub kind: FaultKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// As if the client died: neither this call nor a later one reaches the engine, and their connections close.
    CutBefore,
    /// The engine completes this call, but its reply is lost. Later calls are cut before.
    CutAfter,
    /// This call gets status 500 without reaching the engine. Later calls pass.
    FailOnce,
    /// Neither this call nor a later one reaches the engine or gets an answer.
    Hang,
}

pub struct Proxy {
    shared: Arc<Shared>,
    socket: PathBuf,
}

struct Shared {
    engine: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    calls: Vec<String>,
    /// Its `nth` counts down, and is 0 once it has tripped.
    fault: Option<Fault>,
    clock_offset: Duration,
    closed: bool,
}

impl Proxy {
    pub fn start(bed: &Bed) -> Proxy {
        let socket = bed.folder("proxy-").join("docker.sock");
        let listener = UnixListener::bind(&socket).unwrap();
        let shared = Arc::new(Shared { engine: bed.socket(), state: Mutex::default() });
        let proxy = Proxy { shared: shared.clone(), socket };
        thread::spawn(move || {
            for client in listener.incoming().map_while(Result::ok) {
                if shared.state().closed {
                    break;
                }
                let shared = shared.clone();
                // An error on either side closes the client's connection, which is how the client learns of it.
                thread::spawn(move || shared.serve(&client));
            }
        });
        proxy
    }

    /// The proxy's address, `unix://…`.
    pub fn target(&self) -> String {
        format!("unix://{}", self.socket.display())
    }

    /// The calls since the last reset, failed ones too, without version or query: `POST /containers/create`.
    pub fn calls(&self) -> Vec<String> {
        self.shared.state().calls.clone()
    }

    /// Forgets the calls and the fault. The clock stays as it is.
    pub fn reset(&self) {
        let mut state = self.shared.state();
        state.calls.clear();
        state.fault = None;
    }

    /// Sets the fault, in place of any other.
    #[track_caller]
    pub fn arm(&self, fault: Fault) {
        assert!(fault.nth > 0, "calls count from 1");
        self.shared.state().fault = Some(fault);
    }

    /// Whether the fault's call has come.
    pub fn tripped(&self) -> bool {
        self.shared.state().fault.is_some_and(|fault| fault.nth == 0)
    }

    /// Moves the `Date` of all later responses forward.
    pub fn advance_clock(&self, by: Duration) {
        self.shared.state().clock_offset += by;
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.state().closed = true;
        // Wakes the listener, so that it notices.
        let _ = UnixStream::connect(&self.socket);
    }
}

impl State {
    /// Records a call and says what is to go wrong with it.
    fn admit(&mut self, call: String) -> Option<FaultKind> {
        let counts = self.fault.is_some_and(|fault| (fault.filter)(&call));
        self.calls.push(call);
        let fault = self.fault.as_mut()?;
        match (fault.nth, fault.kind) {
            (0, FaultKind::FailOnce) => None,
            (0, FaultKind::CutAfter) => Some(FaultKind::CutBefore),
            (0, kind) => Some(kind),
            (_, kind) => {
                fault.nth -= usize::from(counts);
                (fault.nth == 0).then_some(kind)
            }
        }
    }
}

type Reader<'a> = BufReader<&'a UnixStream>;

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn serve(&self, mut client: &UnixStream) -> io::Result<()> {
        let mut from_client = BufReader::new(client);
        loop {
            let request = Head::read(&mut from_client)?;
            let fault = self.state().admit(call_name(&request));
            match fault {
                None => self.forward(&request, &mut from_client, &mut client)?,
                Some(FaultKind::CutBefore) => return Ok(()),
                Some(FaultKind::CutAfter) => return self.lose_reply(&request, &mut from_client),
                Some(FaultKind::Hang) => return Framing::UntilClosed.relay(&mut from_client, &mut io::sink()),
                Some(FaultKind::FailOnce) => {
                    request.request_framing().relay(&mut from_client, &mut io::sink())?;
                    let body = if request.word(0) == "HEAD" { "" } else { r#"{"message":"injected fault"}"# };
                    let headers = "Content-Type: application/json\r\nContent-Length";
                    write!(client, "HTTP/1.1 500 Internal Server Error\r\n{headers}: {}\r\n\r\n{body}", body.len())?;
                }
            }
        }
    }

    /// Sends a request to the engine, on a connection of its own.
    fn send(&self, request: &Head, from_client: &mut Reader) -> io::Result<UnixStream> {
        let mut engine = UnixStream::connect(&self.engine)?;
        request.write(&mut engine)?;
        // The engine may answer and hang up without reading the whole body; that answer must still get through.
        request.request_framing().relay(from_client, &mut Lenient(&engine))?;
        Ok(engine)
    }

    fn forward(&self, request: &Head, from_client: &mut Reader, client: &mut &UnixStream) -> io::Result<()> {
        let engine = self.send(request, from_client)?;
        let mut from_engine = BufReader::new(&engine);
        let mut response = Head::read(&mut from_engine)?;
        if let Some((_, date)) = response.headers.iter_mut().find(|(name, _)| name == "date") {
            *date = httpdate::fmt_http_date(httpdate::parse_http_date(date)? + self.state().clock_offset);
        }
        response.write(client)?;
        let framing = response.response_framing(request.word(0));
        if framing != Framing::UntilClosed {
            return framing.relay(&mut from_engine, client);
        }
        // The connection was hijacked, for exec or attach: bytes go both ways until the engine is done.
        thread::scope(|scope| {
            scope.spawn(|| {
                let _ = framing.relay(from_client, &mut &engine);
                engine.shutdown(Shutdown::Write)
            });
            let _ = framing.relay(&mut from_engine, client);
            client.shutdown(Shutdown::Both)
        })
    }

    fn lose_reply(&self, request: &Head, from_client: &mut Reader) -> io::Result<()> {
        let engine = self.send(request, from_client)?;
        engine.set_read_timeout(Some(LOST_REPLY_PATIENCE))?;
        let mut from_engine = BufReader::new(&engine);
        let framing = Head::read(&mut from_engine)?.response_framing(request.word(0));
        if framing == Framing::UntilClosed {
            // The client never learns that it may send input, so the command gets none.
            engine.shutdown(Shutdown::Write)?;
        }
        framing.relay(&mut from_engine, &mut io::sink())
    }
}

/// Drops what cannot be written.
struct Lenient<'a>(&'a UnixStream);

impl Write for Lenient<'_> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        Ok(self.0.write(data).unwrap_or(data.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn call_name(request: &Head) -> String {
    let path = request.word(1).split('?').next().unwrap_or_default();
    let unversioned = path.strip_prefix("/v1.").map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
    format!("{} {}", request.word(0), unversioned.unwrap_or(path))
}
