//! The archive: a tar inside age. `contents.json` comes first. A part's length is not known ahead, so it is cut into
//! members `PART/000000000` and so on, which give the part when they are joined.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::sync::{Arc, Mutex};

use plugwire_model::backup::{Contents, Part, unreadable};
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::{Lock, Unlock};
use crate::control::Control;
use crate::share::lock;

const CONTENTS: &str = "contents.json";
const MEMBER_BYTES: usize = 1 << 20;
/// Far above the record of an app with as many files as it may have.
const CONTENTS_BYTES: u64 = 256 << 20;

/// A name and its content.
type Member = (String, Vec<u8>);

fn report(control: &Control, doing: &str, part: &Part, bytes: usize) {
    control.report(&format!("{doing} {part}: {} MB", bytes / 1_000_000));
}

/// Encrypts and writes on a thread of its own, so that a slow disk holds up no lease.
pub struct Writer {
    /// `None` is the order to finish.
    members: mpsc::Sender<Option<Member>>,
    writing: JoinHandle<io::Result<()>>,
}

impl Writer {
    pub async fn new(key: Lock, output: Box<dyn Write + Send>, contents: &Contents) -> Result<Self> {
        let (members, mut queue) = mpsc::channel::<Option<Member>>(2);
        let writing = tokio::task::spawn_blocking(move || {
            let mut tar = tar::Builder::new(key.0.wrap_output(output)?);
            while let Some((name, content)) = queue.blocking_recv().ok_or(io::ErrorKind::Interrupted)? {
                let mut header = tar::Header::new_gnu();
                header.set_mode(0o600);
                header.set_size(content.len() as u64);
                tar.append_data(&mut header, name, &*content)?;
            }
            tar.into_inner()?.finish()?.flush()
        });
        let mut writer = Self { members, writing };
        let json = serde_json::to_vec(contents).expect("contents have text keys");
        writer.send(Some((CONTENTS.into(), json))).await.map(|()| writer)
    }

    async fn send(&mut self, member: Option<Member>) -> Result<()> {
        let is_last = member.is_none();
        if self.members.send(member).await.is_ok() && !is_last {
            return Ok(());
        }
        (&mut self.writing).await.map_err(io::Error::other).flatten().map_err(|cause| {
            Diagnostic::error(Code::BackupFailed, "the archive cannot be written").detail(cause.to_string()).into()
        })
    }

    /// Adds what `produce` writes.
    pub async fn add<F: Future<Output = Result<()>>>(
        &mut self,
        part: &Part,
        control: &Control,
        produce: impl FnOnce(DuplexStream) -> F,
    ) -> Result<()> {
        let (sink, mut source) = tokio::io::duplex(MEMBER_BYTES);
        let storing = async {
            for index in 0.. {
                let mut content = Vec::with_capacity(MEMBER_BYTES);
                let length = (&mut source).take(MEMBER_BYTES as u64).read_to_end(&mut content).await.unwrap_or(0);
                self.send(Some((format!("{part}/{index:09}"), content))).await?;
                report(control, "back up", part, index * MEMBER_BYTES + length);
                control.check()?;
                if length < MEMBER_BYTES {
                    break;
                }
            }
            Ok(())
        };
        control.guard(async { tokio::try_join!(storing, produce(sink)).map(drop) }).await
    }

    pub async fn finish(mut self) -> Result<()> {
        self.send(None).await
    }
}

/// An archive that has been read to its end and found whole.
pub struct Sealed {
    pub contents: Arc<Contents>,
    /// Kept open, so that what is loaded is what was checked.
    file: Mutex<File>,
    key: Unlock,
}

/// Gives each member to `visit`, until that says `false`.
fn walk(file: &mut File, key: &Unlock, mut visit: impl FnMut(Member) -> bool) -> Result<()> {
    let damaged = |cause: io::Error| unreadable(format!("It is cut short or damaged: {cause}."));
    file.rewind().map_err(damaged)?;
    let opened = age::Decryptor::new_buffered(BufReader::with_capacity(1 << 20, file));
    let opened = opened.map_err(|cause| unreadable(format!("It is no age file, or is cut short: {cause}.")))?;
    let plain = opened.decrypt(key.0.iter().map(|identity| &**identity as _));
    let mut tar = tar::Archive::new(
        plain.map_err(|cause| unreadable(format!("It does not open with this key or passphrase: {cause}.")))?,
    );
    for entry in tar.entries().map_err(damaged)? {
        let (entry, mut content) = (entry.map_err(damaged)?, Vec::with_capacity(MEMBER_BYTES));
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        entry.take(CONTENTS_BYTES).read_to_end(&mut content).map_err(damaged)?;
        if !visit((name, content)) {
            return Ok(());
        }
    }
    // Only the cipher's last block proves that nothing is missing.
    io::copy(&mut tar.into_inner(), &mut io::sink()).map(drop).map_err(damaged)
}

impl Sealed {
    /// It blocks for as long as reading the whole file takes.
    pub fn open(mut file: File, key: Unlock, control: &Control) -> Result<Arc<Self>> {
        let (mut contents, mut parts, mut bytes) = (None, Vec::new(), 0);
        walk(&mut file, &key, |(name, content)| {
            match (&contents, plugwire_model::files::parent(&name)) {
                (None, _) => contents = Some(Contents::parse(&content)),
                (_, part) if parts.last().is_none_or(|last| last != part) => parts.push(part.to_owned()),
                _ => {}
            }
            bytes += content.len();
            control.report(&format!("check the archive: {} MB", bytes / 1_000_000));
            contents.as_ref().is_some_and(Result::is_ok) && control.check().is_ok()
        })?;
        control.check()?;
        let contents = contents.unwrap_or_else(|| Contents::parse(&[]))?;
        if !contents.parts().iter().map(Part::to_string).eq(parts) {
            return Err(unreadable("It lacks a part that its contents name."));
        }
        Ok(Arc::new(Self { contents: Arc::new(contents), file: Mutex::new(file), key }))
    }

    pub fn read(self: &Arc<Self>) -> Reader {
        let ((sender, members), sealed) = (mpsc::channel(2), self.clone());
        tokio::task::spawn_blocking(move || {
            let walked = walk(&mut lock(&sealed.file), &sealed.key, |member| sender.blocking_send(Ok(member)).is_ok());
            walked.or_else(|errors| sender.blocking_send(Err(errors))).ok();
        });
        Reader { members }
    }
}

/// One pass over an archive. Parts are asked for in their order.
pub struct Reader {
    members: mpsc::Receiver<Result<Member>>,
}

impl Reader {
    /// Has `consume` read the part.
    pub async fn feed<F: Future<Output = Result<()>>>(
        &mut self,
        part: &Part,
        control: &Control,
        consume: impl FnOnce(DuplexStream) -> F,
    ) -> Result<()> {
        let (mut sink, source) = tokio::io::duplex(MEMBER_BYTES);
        let feeding = async move {
            let (prefix, mut bytes) = (format!("{part}/"), 0);
            loop {
                let (name, content) = self.members.recv().await.ok_or_else(|| unreadable("It ends early."))??;
                if !name.starts_with(&prefix) {
                    continue;
                }
                bytes += content.len();
                report(control, "restore", part, bytes);
                // A consumer that stops reading says why in its own result.
                if sink.write_all(&content).await.is_err() || content.len() < MEMBER_BYTES {
                    return Ok(());
                }
            }
        };
        tokio::try_join!(feeding, consume(source)).map(drop)
    }
}
