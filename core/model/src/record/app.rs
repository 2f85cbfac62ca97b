//! A deployment's record, and the transitions that a converge makes in it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Event, Phase, Previous, Revision, Secrets, Spec, Title};
use crate::gateway::Route;
use crate::identity::{Address, Party, Placement, Reference};
use crate::inventory::SocketFacts;
use crate::needs::Provision;
use crate::rows::{HostKey, PortKey};
use crate::secret::Secret;
use crate::swarm::Mode;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct App {
    pub address: Address,
    pub id: String,
    pub mode: Mode,
    /// Keeps digests in labels from giving secrets away.
    pub salt: Secret,
    pub title: Title,
    pub phase: Phase,
    pub applied: Option<Revision>,
    /// Recorded before acting, and cleared by a commit or a rollback.
    pub pending: Option<Revision>,
    /// The last spec, while there is no applied revision. It holds others' dormant rows and pins a built-in.
    pub kept: Option<Spec>,
    /// Every login that may exist at a provider, and the dormant ones. They are what makes this app a consumer.
    pub logins: Vec<Login>,
    /// For each plug, the [mark](super::Edge::login_mark) of the login that the app last stored.
    /// Empty while an `on_change` is under way.
    pub delivered: BTreeMap<String, String>,
    pub holdings: Vec<Holding>,
    pub generated: Secrets,
    /// The volumes that a completed revision has used, and so may hold data.
    pub volumes: BTreeSet<String>,
    /// What was last mounted writable at each `service:path`.
    pub mounted: BTreeMap<String, String>,
    /// What the gateway serves for this app now.
    pub routes: BTreeMap<HostKey, Route>,
    /// The manifests whose files may be in the files volume. One, unless shipping was interrupted.
    pub shipped: BTreeSet<String>,
    /// The hashes of the jobs that have finished.
    pub jobs: BTreeSet<String>,
    /// The containers that were seen healthy, each with a digest of the settings that `docker update` can alter.
    pub containers: BTreeMap<String, String>,
    /// The data that an image other than the applied revision's has been started on, until a commit.
    pub opened: BTreeSet<String>,
    /// How often a volume that may have held data was made anew. Consumers are then granted again.
    pub rebirths: u32,
    /// The providers that it has left, one of which may be waiting to be removed.
    pub departed: BTreeSet<Party>,
    /// Host ports that a released app has given up.
    pub yielded: BTreeSet<PortKey>,
    pub adopted: Adopted,
    pub provision: Option<Provision>,
    /// Providers that it needs and has no login at: it is about to be wired to them, or to delete its data there.
    pub arriving: BTreeSet<Party>,
    /// When it last added to `arriving`, by the engine's clock.
    pub arrived_at: u64,
    /// Its data has been deleted, and the record stays only until the providers that it left have been seen to.
    pub sweeping: bool,
    pub history: BTreeMap<String, Past>,
    /// Its sockets as last applied, so that a need can stay with it while it is not running.
    pub offered: BTreeMap<String, SocketFacts>,
    /// Destroying it deletes its data.
    pub ephemeral: bool,
    /// Goes into every plan id, and advances when one is used up or the app is created again.
    pub changes: u32,
    /// The pending revision needed consent for more than its plugs.
    pub consented: bool,
    /// Its containers were running before this record was made, and no revision has replaced them yet.
    pub inherited: bool,
    /// Users that the pending revision replaces though `rotate` has not changed.
    pub renewing: BTreeSet<String>,
    /// Its data is being replaced, so nothing may start on it.
    pub restoring: bool,
    /// The parts of an archive that are being loaded meanwhile.
    pub torn: BTreeSet<String>,
    /// Consumers' logins that came back with restored data, and are to be revoked again.
    pub resurrected: Vec<Login>,
    /// Why an operator keeps applies off it.
    pub hold: Option<String>,
    pub previous: Option<Previous>,
    /// The latest, oldest first.
    pub events: Vec<Event>,
}

/// Where a plug has been wired.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Past {
    /// Where the data that it last used is.
    pub home: Option<Holding>,
    /// Its last provider that was not dedicated, and its last that was.
    pub bound: Option<Party>,
    pub dedicated: Option<Party>,
    pub moves: u32,
}

/// What was taken over from a Compose project.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Adopted {
    pub project: Option<String>,
    /// Engine names of volumes, by their keys.
    pub volumes: BTreeMap<String, String>,
    /// The project's directory on the host, which backs its relative bind mounts.
    pub directory: Option<String>,
    /// Ids of the project's containers and networks, until they have been replaced.
    pub objects: BTreeSet<String>,
    /// The containers among them that were up, and so run again if the takeover fails.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub running: BTreeSet<String>,
    /// The settings that each network of the project is taken to have, by its id. It is kept until they change.
    pub networks: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Login {
    #[serde(flatten)]
    pub holding: Holding,
    pub user: String,
    pub password: Secret,
    /// The `rotate` text that it was minted for.
    pub rotation: Option<String>,
    pub state: LoginState,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LoginState {
    /// It may or may not exist yet.
    Intended,
    /// With the digest of what the hook was given.
    Granted(String),
    /// To be revoked. With `keep`, it then lies dormant.
    Retired { keep: bool },
    /// Revoked at a destroy. Creating the app again grants it again, so an app that stored it still gets in.
    Dormant,
}

impl Login {
    /// Stands in for a login where a hook needs only the holding.
    pub fn nobody(holding: &Holding) -> Self {
        let (user, password, rotation) = Default::default();
        Self { holding: holding.clone(), user, password, rotation, state: LoginState::Dormant }
    }
}

/// A place at a provider that belongs to one plug: its database, bucket or vhost.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holding {
    pub plug: String,
    pub provider: Party,
    pub provider_id: String,
    pub socket: String,
    /// For a connection, the digest of where it pointed.
    pub endpoint: Option<String>,
    pub name: String,
}

impl App {
    pub fn new(address: Address, entropy: &Secret) -> Self {
        let (id, salt) = (entropy.derive(&"id", 32), Secret::new(entropy.derive(&"salt", 64)));
        Self { address, id, salt, phase: Phase::Destroyed, ..Self::default() }
    }

    pub fn is_live(&self) -> bool {
        self.phase == Phase::Live && self.applied.is_some()
    }

    /// Whether it was provisioned for one edge alone.
    pub fn is_sole(&self) -> bool {
        self.provision.as_ref().is_some_and(|provision| provision.edge.is_some())
    }

    /// What was last declared and completed.
    pub fn spec(&self) -> Option<&Spec> {
        self.applied.as_ref().map(|revision| &revision.spec).or(self.kept.as_ref())
    }

    /// The applied revision, unless it is being taken down.
    pub fn serving(&self) -> Option<&Revision> {
        self.applied.as_ref().filter(|_| matches!(self.phase, Phase::Live | Phase::Released))
    }

    /// The applied and the pending revision. While a change is under way, both count.
    pub fn revisions(&self) -> impl Iterator<Item = &Revision> {
        self.applied.iter().chain(&self.pending)
    }

    pub fn login(&self, user: &str) -> Option<&Login> {
        self.logins.iter().find(|login| login.user == user)
    }

    pub fn set_login_state(&mut self, user: &str, state: LoginState) {
        self.logins.iter_mut().filter(|login| login.user == user).for_each(|login| login.state = state.clone());
    }

    /// The logins that may exist at their providers.
    pub fn open_logins(&self) -> impl Iterator<Item = &Login> {
        self.logins.iter().filter(|login| login.state != LoginState::Dormant)
    }

    /// The secrets that a service or template sees. A supplied one wins over a generated one of its name.
    pub fn secrets_with(&self, spec: &Spec) -> Secrets {
        self.generated.iter().chain(&spec.secrets).map(|(name, secret)| (name.clone(), secret.clone())).collect()
    }

    /// Everything in this record that must never be printed.
    pub fn all_secrets(&self) -> impl Iterator<Item = &Secret> {
        let supplied = self.revisions().flat_map(|revision| revision.spec.secrets.values());
        let edges = self.revisions().flat_map(|revision| revision.edges.values());
        let handed_over = edges.flat_map(|edge| edge.secret_outputs.iter().filter_map(|name| edge.outputs.get(name)));
        self.generated
            .values()
            .chain(supplied)
            .chain(handed_over)
            .chain(self.logins.iter().map(|login| &login.password))
    }

    /// The volume of its shipped files has data only where a service could write to it.
    pub fn may_have_data_in(&self, volume: &str) -> bool {
        volume != crate::render::files_volume(self)
            || self.spec().is_none()
            || self.mounted.values().any(|source| source.starts_with("./"))
    }

    /// The digests of the bundles and manifests that it names.
    pub fn blobs(&self) -> BTreeSet<String> {
        let specs = self.revisions().map(|revision| &revision.spec).chain(&self.kept);
        let specs = specs.chain(self.previous.iter().map(|previous| &previous.spec));
        let files = self.shipped.iter().chain(self.previous.iter().flat_map(|previous| &previous.files));
        specs.map(|spec| &spec.source.bundle).chain(files).cloned().collect()
    }

    /// The names of the images that were built for its revisions.
    pub fn built_images(&self) -> BTreeSet<&str> {
        let images =
            self.revisions().flat_map(|revision| revision.shape.services.values()).map(|service| &service.image);
        let images =
            images.chain(self.previous.iter().flat_map(|it| it.images.values())).map(|image| &*image.reference);
        images.filter(|reference| reference.starts_with(crate::draft::BUILT)).collect()
    }

    /// Whether it never ran and left nothing behind, so that forgetting it loses nothing.
    pub fn is_blank(&self) -> bool {
        // Data in a host directory may have been made with a generated secret.
        let has_data = !(self.volumes.is_empty() && self.holdings.is_empty() && self.generated.is_empty())
            || self.open_logins().next().is_some();
        self.phase == Phase::Destroyed && self.kept.is_none() && self.arriving.is_empty() && !self.sweeping && !has_data
    }

    pub fn set_out_for(&mut self, providers: impl IntoIterator<Item = Party>, now: u64) {
        self.arriving.extend(providers);
        self.arrived_at = now;
    }

    /// Whether a create set out for providers and was never heard of again. It may be in nobody's configuration.
    pub fn has_given_up(&self, now: u64) -> bool {
        const DAY: u64 = 24 * 60 * 60;
        self.phase == Phase::Destroyed && now > self.arrived_at + DAY
    }

    /// Records the revision that is about to be made.
    pub fn intend(&mut self, goal: &Revision) {
        if self.spec().is_none() {
            self.ephemeral = goal.spec.settings.ephemeral;
        }
        self.pending = Some(goal.clone());
    }

    fn remember_edges(&mut self, revision: &Revision) {
        for (plug, reference) in revision.spec.all_rows().integrations {
            let Some(edge) = revision.edges.get(&plug) else { continue };
            let home = self
                .login(&edge.user)
                .map(|login| login.holding.clone())
                .filter(|holding| self.holdings.contains(holding));
            let past = self.history.entry(plug.clone()).or_default();
            let before = self.applied.as_ref().and_then(|applied| applied.edges.get(&plug));
            past.moves += u32::from(
                before.is_none_or(|before| (&before.provider_id, &before.socket) != (&edge.provider_id, &edge.socket)),
            );
            past.home = home;
            match reference {
                Reference::Provisioned { placement: Placement::Dedicated, .. } => {
                    past.dedicated = Some(edge.provider.clone())
                }
                _ => past.bound = Some(edge.provider.clone()),
            }
        }
    }

    /// After an ephemeral app's data has been deleted, nothing is kept for its return.
    pub fn forget(&mut self) {
        let revoking = self
            .open_logins()
            .map(|login| Login { state: LoginState::Retired { keep: false }, ..login.clone() })
            .collect();
        let (id, salt, departed) = (self.id.clone(), self.salt.clone(), self.departed.clone());
        let (title, sweeping) = (self.title.clone(), self.sweeping);
        *self = Self {
            id,
            mode: self.mode,
            salt,
            departed,
            title,
            sweeping,
            logins: revoking,
            ..Self::new(self.address.clone(), &self.salt)
        };
    }

    /// Makes the pending revision the applied one.
    pub fn commit(&mut self) {
        if let Some(revision) = self.pending.take() {
            self.jobs.retain(|hash| revision.shape.services.values().any(|service| service.hash == *hash));
            self.logins.retain(|login| login.state != LoginState::Dormant);
            self.volumes.extend(revision.shape.volumes.keys().cloned());
            for (name, service) in &revision.shape.services {
                self.mounted.extend(service.writable.iter().map(|(at, what)| (format!("{name}:{at}"), what.clone())));
            }
            self.delivered
                .extend(revision.edges.iter().map(|(plug, edge)| (plug.clone(), edge.login_mark(&self.salt))));
            self.remember_edges(&revision);
            self.offered =
                revision.shape.sockets.iter().map(|(name, socket)| (name.clone(), SocketFacts::of(socket))).collect();
            self.ephemeral = revision.spec.settings.ephemeral;
            self.changes += u32::from(self.consented || self.applied.is_none());
            if let Some(applied) = self.applied.as_ref().filter(|applied| !applied.spec.same_own_part(&revision.spec)) {
                self.previous = Some(Previous::of(applied));
            }
            self.applied = Some(revision);
            self.kept = None;
            (self.inherited, self.sweeping) = (false, false);
            self.opened.clear();
        }
        self.abandon();
    }

    /// Forgets the pending revision, and retires each login that the applied one does not use.
    pub fn abandon(&mut self) {
        (self.pending, self.consented) = (None, false);
        self.arriving.clear();
        self.renewing.clear();
        let edges = self.applied.iter().flat_map(|revision| revision.edges.values());
        let used: BTreeSet<_> = edges.map(|edge| &edge.user).collect();
        for login in &mut self.logins {
            if !used.contains(&login.user) && matches!(login.state, LoginState::Intended | LoginState::Granted(_)) {
                login.state = LoginState::Retired { keep: false };
            }
        }
    }

    /// Gives a project back after a failed takeover.
    pub fn disown(&mut self) {
        (self.adopted, self.inherited) = (Adopted::default(), false);
        self.mounted.clear();
        self.shipped.clear();
    }

    /// Records that everything but the data is to go.
    pub fn begin_destroy(&mut self) {
        self.phase = Phase::Destroying;
        self.arriving =
            self.holdings.iter().filter(|_| self.ephemeral).map(|holding| holding.provider.clone()).collect();
        // With no applied revision, what the failed create used is what its data may hold.
        let last = self.applied.as_ref().or(self.pending.as_ref());
        let used: BTreeSet<_> = last.iter().flat_map(|revision| revision.edges.values()).map(|e| &e.user).collect();
        for login in &mut self.logins {
            if matches!(login.state, LoginState::Intended | LoginState::Granted(_)) {
                login.state = LoginState::Retired { keep: used.contains(&login.user) };
            }
        }
        self.pending = None;
    }

    pub fn finish_destroy(&mut self) {
        (self.phase, self.previous) = (Phase::Destroyed, None);
        self.kept = self.applied.take().map(|revision| revision.spec).or(self.kept.take());
        self.arriving.clear();
        self.jobs.clear();
        self.containers.clear();
        self.yielded.clear();
    }

    pub fn revoked(&mut self, user: &str) {
        self.departed.extend(self.login(user).map(|login| login.holding.provider.clone()));
        match self.login(user).map(|login| &login.state) {
            Some(LoginState::Retired { keep: true }) => self.set_login_state(user, LoginState::Dormant),
            _ => self.logins.retain(|login| login.user != user),
        }
    }
}
