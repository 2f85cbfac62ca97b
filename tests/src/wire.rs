//! HTTP/1.1 framing, for the client and the proxy, which both need to see connections as they are.

use std::io::{self, BufRead, ErrorKind, Read, Write};

/// The first line and the headers of a request or response.
pub(crate) struct Head {
    pub line: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
}

/// Where a body ends.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Framing {
    Length(u64),
    Chunked,
    UntilClosed,
}

impl Head {
    pub fn read(from: &mut impl BufRead) -> io::Result<Head> {
        let mut head = Head { line: read_line(from)?, headers: Vec::new() };
        while let Some((name, value)) = read_line(from)?.split_once(':') {
            head.headers.push((name.to_ascii_lowercase(), value.trim().to_owned()));
        }
        Ok(head)
    }

    pub fn write(&self, to: &mut impl Write) -> io::Result<()> {
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        to.write_all(format!("{}\r\n{headers}\r\n", self.line).as_bytes())
    }

    /// A word of the first line: a request's method and path, or a response's version and status.
    pub fn word(&self, index: usize) -> &str {
        self.line.split(' ').nth(index).unwrap_or_default()
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    fn declared_framing(&self) -> Option<Framing> {
        match self.header("transfer-encoding") {
            Some(_) => Some(Framing::Chunked),
            None => self.header("content-length")?.parse().ok().map(Framing::Length),
        }
    }

    pub fn request_framing(&self) -> Framing {
        self.declared_framing().unwrap_or(Framing::Length(0))
    }

    pub fn response_framing(&self, method: &str) -> Framing {
        match (method, self.word(1)) {
            ("HEAD", _) | (_, "204" | "304") => Framing::Length(0),
            _ => self.declared_framing().unwrap_or(Framing::UntilClosed),
        }
    }
}

impl Framing {
    /// Copies a body as it arrives, without its chunk marks.
    pub fn decode(self, from: &mut impl BufRead, to: &mut impl Write) -> io::Result<()> {
        self.copy(from, to, false)
    }

    /// Copies a body as it arrives, with its chunk marks.
    pub fn relay(self, from: &mut impl BufRead, to: &mut impl Write) -> io::Result<()> {
        self.copy(from, to, true)
    }

    fn copy<R: BufRead, W: Write>(self, from: &mut R, to: &mut W, keep_marks: bool) -> io::Result<()> {
        let mark = |from: &mut R, to: &mut W| {
            let line = read_line(from)?;
            if keep_marks {
                to.write_all(format!("{line}\r\n").as_bytes())?;
            }
            io::Result::Ok(line)
        };
        match self {
            Framing::UntilClosed => pump(from, to).map(drop),
            Framing::Length(length) if pump(&mut from.take(length), to)? == length => Ok(()),
            Framing::Length(_) => Err(ErrorKind::UnexpectedEof.into()),
            Framing::Chunked => loop {
                let length = u64::from_str_radix(&mark(from, to)?, 16).map_err(io::Error::other)?;
                if length == 0 {
                    while !mark(from, to)?.is_empty() {}
                    return Ok(());
                }
                Framing::Length(length).copy(from, to, keep_marks)?;
                mark(from, to)?;
            },
        }
    }
}

/// Passes on each piece of data as soon as it arrives, and counts the bytes.
fn pump(from: &mut impl BufRead, to: &mut impl Write) -> io::Result<u64> {
    let mut total = 0;
    loop {
        let data = from.fill_buf()?;
        let length = data.len();
        if length == 0 {
            return Ok(total);
        }
        to.write_all(data)?;
        from.consume(length);
        total += length as u64;
    }
}

fn read_line(from: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    from.read_line(&mut line)?;
    if !line.ends_with('\n') {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(line.trim_end_matches(['\r', '\n']).to_owned())
}
