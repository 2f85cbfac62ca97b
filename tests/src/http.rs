//! Plain HTTP requests to 127.0.0.1, each on a new connection, with no retries and no redirects to hide a failure.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

use crate::wire::Head;

const TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    pub body: String,
    /// By name in lower case.
    pub headers: BTreeMap<String, String>,
}

pub fn get(port: u16, host: &str, path: &str) -> io::Result<Response> {
    request(port, "GET", host, path, "")
}

pub fn request(port: u16, method: &str, host: &str, path: &str, body: &str) -> io::Result<Response> {
    request_with(port, method, host, path, &[], body)
}

/// A request with further headers.
pub fn request_with(
    port: u16,
    method: &str,
    host: &str,
    path: &str,
    headers: &[(&str, &str)],
    body: &str,
) -> io::Result<Response> {
    let stream = TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, port).into(), TIMEOUT)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.set_write_timeout(Some(TIMEOUT))?;
    exchange(stream, (method, host, path), headers, body)
}

pub(crate) fn exchange(
    mut stream: impl io::Read + Write,
    (method, host, path): (&str, &str, &str),
    headers: &[(&str, &str)],
    body: &str,
) -> io::Result<Response> {
    let length = body.len().to_string();
    let usual = [("Host", host), ("Connection", "close"), ("Content-Length", &length)];
    let headers = usual.iter().chain(headers).map(|&(name, value)| (name.into(), value.into())).collect();
    Head { line: format!("{method} {path} HTTP/1.1"), headers }.write(&mut stream)?;
    stream.write_all(body.as_bytes())?;

    let mut stream = BufReader::new(stream);
    let head = Head::read(&mut stream)?;
    let mut body = Vec::new();
    head.response_framing(method).decode(&mut stream, &mut body)?;
    Ok(Response {
        status: head.word(1).parse().map_err(io::Error::other)?,
        body: String::from_utf8_lossy(&body).into_owned(),
        headers: head.headers.into_iter().collect(),
    })
}
