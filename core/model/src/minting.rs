//! A connection's source: the socket whose hooks mint logins outside, and the one-shot container that runs them.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::code::Code;
use crate::compose::{self, MountSource, Namespace};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::files::{self, Bytes};
use crate::offer::Texts;
use crate::record::Endpoint;
use crate::source::{Bundle, Entry, Folder, Inputs, Rendering, Survey, TEMPLATE_SUFFIX, folder_path, subtree};
use crate::text::list;
use crate::wiring::Socket;

/// Everything here is stored in the connection's record, which every refresh reads.
const MOUNTED_BYTES: usize = 256 << 10;
const PROJECT: &str = "connection";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Minting {
    pub socket: Socket,
    bundle: Bundle,
    /// The content of the mounted files, in base64.
    contents: BTreeMap<String, String>,
}

/// A container that runs one hook.
pub struct OneShot {
    pub image: String,
    pub request: Value,
    /// What to copy in before it starts, by absolute path.
    pub files: Vec<(String, Bytes)>,
}

impl Minting {
    pub fn read(folder: &dyn Folder, endpoint: &Endpoint) -> Result<Self> {
        let (variables, context) = (endpoint.settings(), endpoint.context());
        let inputs = Inputs {
            compose_files: &[],
            project_name: PROJECT,
            profiles: &[],
            variables: &variables,
            context: &context,
        };
        let survey = Survey::read(folder, inputs)?;
        crate::check::services(&survey.project, &survey.wiring, &Default::default()).finish()?;
        let (name, sockets) = (&endpoint.socket_name, &survey.wiring.sockets);
        let socket = sockets.get(name).or_else(|| sockets.values().find(|socket| socket.provides.contains(name)));
        let socket = socket.ok_or_else(|| {
            Diagnostic::error(Code::SocketMismatch, format!("the source has no socket `{name}`"))
                .detail(format!("Its sockets: {}.", list(sockets.keys())))
                .on(&["socket"])
        })?;
        check_values(socket, endpoint)?;
        if let Some(build) = &survey.project.services[&socket.service].build {
            let error = Diagnostic::error(Code::ComposeUnsupported, "a connection's hooks cannot run in a built image");
            return Err(error.detail("Name a published `image`, and mount the scripts.").at(&build.place).into());
        }
        let bundle = survey.bundle(folder)?;
        let mut contents = BTreeMap::new();
        for (path, _) in bundle.mounted.iter().filter(|(_, entry)| matches!(entry, Entry::File { .. })) {
            contents.insert(path.clone(), BASE64_STANDARD.encode(folder.read(path)?.unwrap_or_default()));
        }
        if contents.values().map(String::len).sum::<usize>() > MOUNTED_BYTES * 4 / 3 {
            let summary = format!("a connection's source mounts more than {} KiB", MOUNTED_BYTES >> 10);
            return Err(Diagnostic::error(Code::LimitExceeded, summary).detail("Put large files in the image.").into());
        }
        Ok(Self { socket: socket.clone(), bundle, contents })
    }

    /// The socket's service with `command` as its process, without its ports and volumes.
    pub fn one_shot(&self, endpoint: &Endpoint, command: &[String], hook_env: &Texts) -> Result<OneShot> {
        let (variables, context) = (endpoint.settings(), endpoint.context().open());
        let rendering = Rendering { files: &self.bundle, context: &context };
        let options =
            compose::Options { files: &[], project_name: PROJECT, profiles: &[], variables: &variables, open: true };
        let project = compose::load(&rendering, options)?;
        let service = &project.services[&self.socket.service];

        let mut copied = Vec::new();
        for mount in &service.mounts {
            if let MountSource::Inline { content, .. } = &mount.source {
                copied.push((mount.target.clone(), content.as_bytes().into()));
            }
            let Some(root) = folder_path(mount) else { continue };
            copied.extend(rendering.rendered(root)?.map(|text| (mount.target.clone(), text.into_bytes().into())));
            for (path, content) in subtree(&self.contents, root) {
                let plain = path.strip_suffix(TEMPLATE_SUFFIX).unwrap_or(path);
                let stored = || BASE64_STANDARD.decode(content).unwrap_or_default();
                let content = rendering.rendered(path)?.map_or_else(stored, String::into_bytes);
                copied.push((files::join(&mount.target, files::below(root, plain).unwrap_or("")), content.into()));
            }
        }

        let external = service.networks.keys().map(|key| &project.networks[key]).find(|network| network.external);
        let network = match &service.network_mode {
            Some(Namespace::Engine(mode)) => mode.clone(),
            _ => external.and_then(|network| network.name.clone()).unwrap_or("bridge".into()),
        };
        let image = endpoint
            .source
            .as_ref()
            .and_then(|source| source.images.get(&self.socket.service).cloned())
            .or(service.image.clone());
        let image = image.unwrap_or_default();
        let env: Vec<_> =
            service.environment.iter().chain(hook_env).map(|(name, value)| format!("{name}={value}")).collect();
        let kept = |key: &str| service.host_config.get(key);
        let request = json!({
            "Image": image, "Entrypoint": command, "Cmd": [], "Env": env, "Healthcheck": {"Test": ["NONE"]},
            "User": service.config.get("User"), "WorkingDir": service.config.get("WorkingDir"),
            "HostConfig": {"NetworkMode": network, "ExtraHosts": kept("ExtraHosts"), "Dns": kept("Dns"),
                           "LogConfig": {"Type": "json-file"}},
        });
        Ok(OneShot { image, request, files: copied })
    }
}

fn check_values(socket: &Socket, endpoint: &Endpoint) -> Result<()> {
    let Some(known) = &socket.values else { return Ok(()) };
    let (given, mut errors) = (endpoint.settings(), Diagnostics::default());
    for name in given.keys().filter(|name| !known.contains_key(*name)) {
        let map = if endpoint.secrets.contains_key(name) { "secrets" } else { "values" };
        let error = Diagnostic::error(Code::SettingInvalid, format!("the source takes no value `{name}`"));
        errors.push(error.detail(format!("It takes {}.", list(known.keys()))).on(&[map, name]));
    }
    errors.finish().map(drop)
}

impl Endpoint {
    /// Only once it has the secrets that are kept for it.
    pub fn check_required(&self) -> Result<()> {
        let (given, mut errors) = (self.settings(), Diagnostics::default());
        let known = self.minting.iter().filter_map(|minting| minting.socket.values.as_ref()).flatten();
        for (name, _) in known.filter(|(name, is_required)| **is_required && !given.contains_key(*name)) {
            let error = Diagnostic::error(Code::SettingInvalid, format!("the source needs the value `{name}`"));
            errors.push(error.detail("Set it in `values`, or in `secrets` if it is one.").on(&["values"]));
        }
        errors.finish().map(drop)
    }
}
