//! Copying files into and out of containers.

use std::collections::BTreeMap;
use std::io::{self, Read};

use bollard::errors::Error;
use bollard::query_parameters::{DownloadFromContainerOptions, UploadToContainerOptions};
use futures_util::StreamExt;
use plugwire_model::diagnostic::Result;
use plugwire_model::files::{self, Bytes};
use plugwire_model::shipping::Found;
use tar::{EntryType, Header};

use super::Docker;

/// A tar archive in the making.
pub struct Archive {
    builder: tar::Builder<Vec<u8>>,
    modified: u64,
}

impl Archive {
    /// `modified` is the time that its files get. Servers and build caches tell changed files by it.
    pub fn new(modified: u64) -> Self {
        Self { builder: tar::Builder::new(Vec::new()), modified }
    }

    /// Files of root's.
    pub fn of<'a>(modified: u64, mode: u32, files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Result<Self> {
        let mut archive = Self::new(modified);
        let packed = files.into_iter().try_for_each(|(path, content)| archive.file(path, content, mode, (0, 0)));
        packed.map(|()| archive).map_err(crate::source::packing_failure)
    }

    pub fn len(&self) -> usize {
        self.builder.get_ref().len()
    }

    fn header(&self, kind: EntryType, mode: u32, (uid, gid): (u32, u32), size: usize) -> Header {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_uid(uid.into());
        header.set_gid(gid.into());
        header.set_size(size as u64);
        header.set_mtime(self.modified);
        header
    }

    pub fn file(&mut self, path: &str, content: &[u8], mode: u32, owner: (u32, u32)) -> io::Result<()> {
        self.builder.append_data(
            &mut self.header(EntryType::Regular, mode, owner, content.len()),
            path.trim_start_matches('/'),
            content,
        )
    }

    pub fn directory(&mut self, path: &str, owner: (u32, u32)) -> io::Result<()> {
        self.builder.append_data(&mut self.header(EntryType::Directory, 0o755, owner, 0), path, io::empty())
    }

    pub fn link(&mut self, path: &str, target: &str, owner: (u32, u32)) -> io::Result<()> {
        self.builder.append_link(&mut self.header(EntryType::Symlink, 0o777, owner, 0), path, target)
    }

    pub fn finish(self) -> io::Result<Vec<u8>> {
        self.builder.into_inner()
    }
}

impl Docker {
    pub async fn upload(&self, id: &str, directory: &str, archive: Archive) -> Result<()> {
        let options = UploadToContainerOptions {
            path: directory.into(),
            no_overwrite_dir_non_dir: Some("true".into()),
            copy_uidgid: None,
        };
        let uploading = async {
            self.api.upload_to_container(id, Some(options), bollard::body_full(archive.finish()?.into())).await
        };
        self.long_call(&format!("copy files to {directory} in a container"), uploading).await
    }

    /// Uploads executable files, given by their absolute paths.
    pub async fn upload_scripts(&self, id: &str, files: &[(String, Bytes)]) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        self.upload(id, "/", Archive::of(self.now(), 0o755, files.iter().map(|(path, content)| (&**path, &**content)))?)
            .await
    }

    /// Everything at and below `path`, by the path below it. `None` if that is more than `limit` bytes.
    pub async fn download(&self, id: &str, path: &str, limit: usize) -> Result<Option<BTreeMap<String, Found>>> {
        let downloading = async {
            let options = DownloadFromContainerOptions { path: path.into() };
            let mut stream = Box::pin(self.api.download_from_container(id, Some(options)));
            let mut bytes = Vec::new();
            while let Some(chunk) = stream.next().await {
                match chunk {
                    Err(Error::DockerResponseServerError { status_code: 404, .. }) => break,
                    Err(Error::DockerResponseServerError { message, .. }) if message.contains("not a directory") => {
                        break;
                    }
                    chunk => bytes.extend_from_slice(&chunk?),
                }
                if bytes.len() > limit {
                    return Ok(None);
                }
            }
            Ok(Some(unpack(&bytes)?))
        };
        self.long_call(&format!("read {path} in a container"), downloading).await
    }

    /// A small text file in a container.
    pub async fn read_text(&self, id: &str, path: &str) -> Result<Option<String>> {
        Ok(match self.download(id, path, 4 << 20).await?.and_then(|mut found| found.remove("")) {
            Some(Found::File(content)) => Some(String::from_utf8_lossy(&content).into_owned()),
            _ => None,
        })
    }
}

pub fn unpack(bytes: &[u8]) -> io::Result<BTreeMap<String, Found>> {
    let mut all = BTreeMap::new();
    for entry in tar::Archive::new(bytes).entries()? {
        let mut entry = entry?;
        let path = files::join("", &String::from_utf8_lossy(&entry.path_bytes()));
        let found = match entry.header().entry_type() {
            EntryType::Directory => Found::Directory,
            EntryType::Symlink => {
                Found::Link(String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned())
            }
            EntryType::Regular => {
                let mut content = Vec::new();
                entry.read_to_end(&mut content)?;
                Found::File(content.into())
            }
            _ => Found::Other,
        };
        all.insert(path.split_once('/').map_or("", |(_, below)| below).to_owned(), found);
    }
    Ok(all)
}
