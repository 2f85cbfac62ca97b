//! The user's own Docker set-up: the current context, and registry logins.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};
use bollard::auth::DockerCredentials;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::digest;
use plugwire_model::secret::Secret;
use serde_json::Value;
use tokio::io::AsyncWriteExt;

const HUB: &str = "docker.io";
/// The name under which Docker keeps its login for its own registry.
const HUB_LOGIN: &str = "https://index.docker.io/v1/";

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn directory() -> PathBuf {
    variable("DOCKER_CONFIG").map_or_else(|| std::env::home_dir().unwrap_or_default().join(".docker"), PathBuf::from)
}

/// `Null` where there is no such file.
fn read_json(path: &Path) -> Result<Value> {
    let parsed = match std::fs::read_to_string(path) {
        Ok(text) if text.trim().is_empty() => return Ok(Value::Null),
        Ok(text) => serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| error.to_string()),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Value::Null),
        Err(error) => Err(error.to_string()),
    };
    parsed.map_err(|cause| {
        Diagnostic::error(Code::FileUnreadable, format!("cannot read {}", path.display())).detail(cause).into()
    })
}

/// The address that the `docker` command would use.
pub fn default_target() -> Result<String> {
    if let Some(host) = variable("DOCKER_HOST") {
        return Ok(host);
    }
    let Some(name) = current_context()? else { return Ok("unix:///var/run/docker.sock".into()) };
    context_host(&digest::of_bytes(name.as_bytes()))?.ok_or_else(|| {
        Diagnostic::error(Code::TargetInvalid, format!("the Docker context {name:?} does not exist"))
            .detail("Choose one of `docker context ls`, or set `target`.")
            .into()
    })
}

fn current_context() -> Result<Option<String>> {
    let stored = || Ok(read_json(&directory().join("config.json"))?["currentContext"].as_str().map(String::from));
    let name: Result<_> = variable("DOCKER_CONTEXT").map_or_else(stored, |name| Ok(Some(name)));
    Ok(name?.filter(|name| !["", "default"].contains(&&**name)))
}

fn context_host(id: &str) -> Result<Option<String>> {
    let meta = read_json(&directory().join("contexts/meta").join(id).join("meta.json"))?;
    Ok(meta["Endpoints"]["docker"]["Host"].as_str().map(String::from))
}

/// Where the TLS files for a `tcp://` target are: with a context of this address, the current one first, or where Docker looks.
pub fn certificate_directory(target: &str) -> PathBuf {
    let contexts = std::fs::read_dir(directory().join("contexts/tls")).into_iter().flatten().flatten();
    let contexts = contexts.filter(|entry| {
        context_host(&entry.file_name().to_string_lossy()).is_ok_and(|host| host.as_deref() == Some(target))
    });
    let current = current_context().ok().flatten().map(|name| digest::of_bytes(name.as_bytes()).into());
    let chosen = contexts.min_by_key(|entry| (Some(entry.file_name()) != current, entry.file_name()));
    let of_context = chosen.map(|entry| entry.path().join("docker"));
    of_context.or_else(|| variable("DOCKER_CERT_PATH").map(PathBuf::from)).unwrap_or_else(directory)
}

#[derive(Clone, Debug)]
pub struct RegistryLogin {
    pub username: String,
    pub password: Secret,
}

/// A registry's address without scheme or path, under its usual name.
fn registry_name(address: &str) -> &str {
    match address.split("://").last().and_then(|rest| rest.split('/').next()).unwrap_or_default() {
        "index.docker.io" | "registry-1.docker.io" => HUB,
        name => name,
    }
}

fn registry_of(image: &str) -> &str {
    let first = image.split_once('/').map(|(first, _)| first);
    first.filter(|first| first.contains(['.', ':']) || *first == "localhost").map_or(HUB, registry_name)
}

/// The login for an image's registry: from `given`, else a credential helper, else Docker's config file.
pub async fn credentials(image: &str, given: &BTreeMap<String, RegistryLogin>) -> Result<Option<DockerCredentials>> {
    let registry = registry_of(image);
    let server = if registry == HUB { HUB_LOGIN } else { registry };
    let login = |username: &str, secret: &str| {
        let mut login = DockerCredentials { serveraddress: Some(server.into()), ..Default::default() };
        match username {
            "<token>" => login.identitytoken = Some(secret.into()),
            _ => (login.username, login.password) = (Some(username.into()), Some(secret.into())),
        }
        login
    };
    if let Some((_, given)) = given.iter().find(|(address, _)| registry_name(address) == registry) {
        return Ok(Some(login(&given.username, given.password.expose())));
    }
    let config = read_json(&directory().join("config.json"))?;
    let entry = |table: &str| {
        config[table].as_object()?.iter().find(|(key, _)| registry_name(key) == registry).map(|(_, value)| value)
    };
    if let Some(helper) = entry("credHelpers").unwrap_or(&config["credsStore"]).as_str().filter(|name| !name.is_empty())
    {
        let answer = ask_helper(helper, server).await?;
        return Ok(answer["Secret"].as_str().map(|secret| login(answer["Username"].as_str().unwrap_or(""), secret)));
    }
    let Some(entry) = entry("auths") else { return Ok(None) };
    if let Some(token) = entry["identitytoken"].as_str().filter(|token| !token.is_empty()) {
        return Ok(Some(login("<token>", token)));
    }
    let pair = BASE64_STANDARD.decode(entry["auth"].as_str().unwrap_or("")).unwrap_or_default();
    Ok(String::from_utf8_lossy(&pair).split_once(':').map(|(username, password)| login(username, password)))
}

/// `Null` where the helper has no login for the server.
async fn ask_helper(helper: &str, server: &str) -> Result<Value> {
    let program = format!("docker-credential-{helper}");
    let failed = |cause: String| {
        Diagnostic::error(Code::ImageUnavailable, format!("the credential helper {program} failed")).detail(cause)
    };
    let asked = async {
        let mut command = tokio::process::Command::new(&program);
        command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn()?;
        if let Some(mut input) = child.stdin.take() {
            // A helper that answers without reading closes its input first.
            input.write_all(server.as_bytes()).await.ok();
        }
        child.wait_with_output().await
    };
    let output = asked.await.map_err(|error| failed(error.to_string()))?;
    let words = String::from_utf8_lossy(&output.stdout);
    match output.status.success() {
        true => serde_json::from_str(&words).map_err(|_| failed("Its answer is not JSON.".into()).into()),
        false if words.contains("credentials not found") => Ok(Value::Null),
        false => Err(failed(format!("{words}{}", String::from_utf8_lossy(&output.stderr))).into()),
    }
}
