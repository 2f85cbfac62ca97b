//! From a spec to a draft: the app with its edges resolved and its Compose project loaded.

use std::collections::{BTreeMap, BTreeSet};

use crate::code::Code;
use crate::compose::{self, Build, Project, PullPolicy};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::edges::Resolver;
use crate::gateway::{RouteTls, Settings};
use crate::identity::{Address, Reference};
use crate::offer::{self, Texts};
use crate::record::{App, Edge, Image, Profile, Records, Revision, Secrets, Spec};
use crate::rows::HostKey;
use crate::secret::Secret;
use crate::source::{Bundle, Folder, Inputs, Rendering, Survey};
use crate::swarm::Mode;
use crate::template::Context;
use crate::wiring::{Plug, Wiring};
use crate::{check, digest, swarm};

/// The start of the name of every image that Plugwire builds. Its tag covers all that goes into it.
pub const BUILT: &str = "plugwire-build/";

/// All that is left to learn before it can be rendered is what its images resolve to.
pub struct Draft<'a> {
    /// The record, with any new logins and generated secrets.
    pub app: App,
    pub spec: Spec,
    pub urls: BTreeMap<HostKey, String>,
    pub edges: BTreeMap<String, Edge>,
    pub bundle: &'a Bundle,
    pub wiring: Wiring,
    pub project: Project,
    pub context: Context,
    pub warnings: Diagnostics,
}

/// The image that a service asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Wanted<'a> {
    pub reference: String,
    pub policy: PullPolicy,
    pub platform: Option<&'a str>,
    pub build: Option<&'a Build>,
}

impl Wanted<'_> {
    /// Stands in for an image that the engine has not been asked about.
    pub fn unresolved(&self) -> Image {
        Image {
            reference: self.reference.clone(),
            id: self.reference.clone(),
            policy: self.policy,
            platform: self.platform.map(String::from),
            ..Image::default()
        }
    }
}

/// Reads a folder with what `spec` knows before its edges are resolved.
pub fn survey(folder: &dyn Folder, address: &Address, spec: &Spec, compose_files: &[String]) -> Result<Survey> {
    let no_edges = BTreeMap::new();
    let inputs = Inputs {
        compose_files,
        project_name: &address.project(),
        profiles: &spec.settings.profiles,
        variables: &variables(spec, &spec.secrets, &no_edges),
        context: &offer::context(address, spec, &spec.secrets, &BTreeMap::new(), &no_edges),
    };
    Survey::read(folder, inputs).map_err(on_source)
}

fn on_source(errors: Diagnostics) -> Diagnostics {
    errors.on(&["source"])
}

/// The values of `${…}`.
fn variables(spec: &Spec, secrets: &Secrets, edges: &BTreeMap<String, Edge>) -> Texts {
    let hidden = secrets.iter().chain(edges.values().flat_map(|edge| &edge.env));
    spec.rows
        .vars
        .clone()
        .into_iter()
        .chain(hidden.map(|(name, value)| (name.clone(), value.expose().into())))
        .collect()
}

impl Spec {
    pub fn tls_of(&self, key: &HostKey) -> RouteTls {
        let guest = self.guests.iter().find(|guest| guest.rows.hosts.contains_key(key));
        guest.map(|guest| guest.tls.clone()).unwrap_or_default()
    }

    pub fn urls(&self, gateway: &Settings) -> BTreeMap<HostKey, String> {
        self.all_rows().hosts.into_keys().map(|key| (key.clone(), gateway.url(&key, &self.tls_of(&key)))).collect()
    }
}

impl<'a> Draft<'a> {
    /// Resolves `spec` against the providers in `records`, with those `chosen` for its needs. New secrets derive from `entropy`.
    pub fn new(
        mut app: App,
        spec: Spec,
        bundle: &'a Bundle,
        (records, chosen): (&Records, &BTreeMap<String, Reference>),
        gateway: &Settings,
        entropy: &Secret,
    ) -> Result<Self> {
        let wiring = bundle.wiring().map_err(on_source)?;
        for (name, length) in &wiring.generate {
            let made = || Secret::new(entropy.derive(&("secret", name), *length));
            // A supplied value is kept too, so that leaving it out later does not lock the app out of its data.
            match spec.secrets.get(name) {
                Some(supplied) => drop(app.generated.entry(name.clone()).or_insert(supplied.clone())),
                None => drop(app.generated.entry(name.clone()).or_insert_with(made)),
            }
        }
        let (address, secrets, urls) = (app.address.clone(), app.secrets_with(&spec), spec.urls(gateway));
        let context = |edges: &BTreeMap<String, Edge>| offer::context(&address, &spec, &secrets, &urls, edges);

        let mut errors = check::spec(&spec, &wiring, gateway);
        if app.mode == Mode::Swarm {
            errors.extend(swarm::check_settings(&spec, gateway));
        }
        let own_plugs: BTreeSet<_> =
            spec.rows.integrations.keys().chain(spec.needs().map(|need| &need.plug)).map(String::as_str).collect();
        let edges = errors.keep(
            Resolver { spec: &spec, urls: &urls, wiring: &wiring, records, chosen, entropy }.resolve(&mut app, context),
        );
        errors.keep(wiring.check_required(&own_plugs, &context(&BTreeMap::new())));
        let warnings = errors.finish()?;
        let mut draft = Self::load(app, spec, urls, edges.unwrap_or_default(), bundle, wiring)?;
        draft.warnings.extend(warnings);
        Ok(draft)
    }

    /// The draft of a recorded revision, to go back to it.
    pub fn again(app: App, revision: &Revision, bundle: &'a Bundle) -> Result<Self> {
        let Revision { spec, urls, edges, .. } = revision.clone();
        Self::load(app, spec, urls, edges, bundle, bundle.wiring()?)
    }

    fn load(
        app: App,
        spec: Spec,
        urls: BTreeMap<HostKey, String>,
        edges: BTreeMap<String, Edge>,
        bundle: &'a Bundle,
        wiring: Wiring,
    ) -> Result<Self> {
        let secrets = app.secrets_with(&spec);
        let context = offer::context(&app.address, &spec, &secrets, &urls, &edges);
        let options = compose::Options {
            files: &[],
            project_name: &app.address.project(),
            profiles: &spec.settings.profiles,
            variables: &variables(&spec, &secrets, &edges),
            open: false,
        };
        let mut project = compose::load(&Rendering { files: bundle, context: &context }, options).map_err(on_source)?;
        if app.mode == Mode::Swarm {
            project.warnings.0.retain(|warning| warning.code != Code::SwarmOnly);
            on_source(swarm::check_project(&project, bundle, &spec)).finish()?;
        }
        let warnings = on_source(std::mem::take(&mut project.warnings));
        check::services(&project, &wiring, &spec.all_rows()).finish()?;
        Ok(Self { app, spec, urls, edges, bundle, wiring, project, context, warnings })
    }

    pub fn profile(&self) -> Profile {
        let is_required = |plug: &Plug| plug.is_required(&self.context).unwrap_or(true);
        let files =
            self.wiring.plugs.iter().map(|(name, plug)| (name.clone(), (plug.socket.clone(), is_required(plug))));
        let needs = self.spec.needs().map(|need| (need.plug.clone(), (need.capability.clone(), true)));
        Profile { plugs: files.chain(needs).collect(), data: self.wiring.data.clone(), memory: self.wiring.memory }
    }

    /// What to expect of an image that the engine has not been asked about: that it is like the service's last.
    pub fn assumed(&self, service: &str, wanted: &Wanted) -> Image {
        let last = self.app.applied.as_ref().and_then(|applied| applied.shape.services.get(service));
        let Image { user, volumes, exposed, .. } = last.map(|last| last.image.clone()).unwrap_or_default();
        self.pinned(service, wanted).unwrap_or_else(|| Image { user, volumes, exposed, ..wanted.unresolved() })
    }

    /// The image of each service.
    pub fn images(&self) -> Result<BTreeMap<&str, Wanted<'_>>> {
        let mut wanted = BTreeMap::new();
        let mut built = BTreeMap::new();
        for (name, service) in &self.project.services {
            let Some(build) = &service.build else { continue };
            let context = self.bundle.contexts.get(name).ok_or_else(|| not_captured(&build.context))?;
            let tag = self.app.salt.derive(&(context, build, &service.platform), 16);
            let reference = format!("{BUILT}{}:{tag}", digest::short(&(&self.app.id, name), 12));
            let (policy, platform) = (PullPolicy::Build, service.platform.as_deref());
            wanted.insert(&**name, Wanted { reference, policy, platform, build: Some(build) });
            built.extend(service.image.as_ref().map(|image| (image, &**name)));
        }
        for (name, service) in self.project.services.iter().filter(|(_, service)| service.build.is_none()) {
            let replaced = self.spec.source.images.get(name);
            let reference = replaced.or(service.image.as_ref()).cloned().unwrap_or_default();
            let image = match built.get(&reference) {
                Some(builder) => wanted[builder].clone(),
                None => Wanted {
                    reference,
                    policy: service.pull_policy,
                    platform: service.platform.as_deref(),
                    build: None,
                },
            };
            wanted.insert(name, image);
        }
        Ok(wanted)
    }

    /// The image that the service is pinned to, if it still asks for the same one.
    pub fn pinned(&self, service: &str, wanted: &Wanted) -> Option<Image> {
        let images = self.app.revisions().filter_map(|revision| Some(&revision.shape.services.get(service)?.image));
        let mut images = images.chain(self.app.previous.as_ref().and_then(|previous| previous.images.get(service)));
        let image =
            images.find(|image| image.reference == wanted.reference && image.platform.as_deref() == wanted.platform)?;
        Some(Image { policy: wanted.policy, ..image.clone() })
    }
}

pub(crate) fn not_captured(path: &str) -> Diagnostic {
    Diagnostic::error(Code::FileMissing, format!("`./{path}` was not read with the app's folder"))
        .detail("A path in the folder may depend on `vars`, but not on an edge's values.")
        .on(&["source"])
}
