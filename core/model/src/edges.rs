//! The consumer's side of an edge: from a row of `integrations` to a login and values.

use std::collections::BTreeMap;

use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::digest;
use crate::identity::{Party, Reference};
use crate::needs::{Need, Provision};
use crate::offer::{Offer, Texts};
use crate::record::{App, Edge, Holding, Link, Login, LoginState, Phase, Records, Secrets, Spec};
use crate::rows::HostKey;
use crate::secret::Secret;
use crate::template::Context;
use crate::text::list;
use crate::wiring::{Wiring, render_env};

/// A socket that lists this param gets the consumer's URLs in it.
const APP_URLS: &str = "app_urls";

/// What resolving edges reads.
pub struct Resolver<'a> {
    pub spec: &'a Spec,
    pub urls: &'a BTreeMap<HostKey, String>,
    pub wiring: &'a Wiring,
    pub records: &'a Records,
    /// The provider chosen for each `auto` and `dedicated`.
    pub chosen: &'a BTreeMap<String, Reference>,
    pub entropy: &'a Secret,
}

impl Resolver<'_> {
    /// Resolves every row, and adds to `app` the logins that are new. `context` builds the app's template context.
    pub fn resolve(
        &self,
        app: &mut App,
        context: impl Fn(&BTreeMap<String, Edge>) -> Context,
    ) -> Result<BTreeMap<String, Edge>> {
        let mut errors = Diagnostics::default();
        let mut edges = BTreeMap::new();
        for (plug, reference) in self.spec.all_rows().integrations {
            let edge = self
                .edge(app, &plug, self.chosen.get(&plug).unwrap_or(&reference))
                .map_err(|error| error.on(&["integrations", &plug]));
            edges.extend(errors.keep(edge).map(|edge| (plug, edge)));
        }
        let mut errors = errors.finish()?;

        // A plug's own templates may read any edge's outputs, so they come second.
        let context = context(&edges);
        let mut setters = BTreeMap::new();
        for (plug, edge) in &mut edges {
            errors.keep(self.refine(plug, edge, &context).map_err(|error| error.on(&["integrations", plug])));
            let clashes = edge.env.keys().filter_map(|name| Some((setters.insert(name.clone(), plug.clone())?, name)));
            let clashes: Vec<_> = clashes.collect();
            if let Some((other, _)) = clashes.first() {
                let names = list(clashes.iter().map(|(_, name)| name));
                let error =
                    Diagnostic::error(Code::EnvClash, format!("the plugs `{other}` and `{plug}` both set {names}"));
                let advice = format!("Give one of them other variables, with `env` in {plug}.plug.yaml.");
                errors.push(error.detail(advice).on(&["integrations", plug]));
            }
        }
        errors.finish().map(|_| edges)
    }

    fn edge(&self, app: &mut App, plug: &str, reference: &Reference) -> Result<Edge> {
        let (offer, chosen) = self.provider(app, plug, reference)?;
        let socket = match wanted_names(self.spec, self.wiring, plug).last() {
            Some(wanted) => offer.choose(plug, Some(wanted), chosen)?,
            None if self.wiring.plugs.is_empty() => offer.choose(plug, None, chosen)?,
            None => offer.choose(plug, Some(plug), chosen).map_err(|_| self.wiring.unknown_plug(plug))?,
        };
        let holding = Holding {
            plug: plug.into(),
            provider: offer.party(),
            provider_id: offer.id().into(),
            socket: socket.clone(),
            endpoint: offer.location(),
            name: holding_name(app, plug),
        };
        if offer.holds_data(&socket) && !app.holdings.contains(&holding) {
            app.holdings.push(holding.clone());
            // A provider may come to say so after the edge was made, and then there is no commit to note it.
            if app
                .serving()
                .and_then(|old| app.login(&old.edges.get(plug)?.user))
                .is_some_and(|it| it.holding == holding)
            {
                app.history.entry(plug.into()).or_default().home = Some(holding.clone());
            }
        }
        let login = self.login(app, holding);
        let offered = offer.offered(&login)?;
        // A connection that only hands over its values has named them after the plug already.
        let prefix =
            self.spec.need(plug).filter(|_| offer.socket(&socket).is_some()).map(Need::prefix).unwrap_or_default();
        let network = format!("{}_plug-{plug}-{}", app.address.project(), digest::short(&(offer.id(), &socket), 6));
        Ok(Edge {
            provider: offer.party(),
            provider_id: offer.id().into(),
            socket,
            user: login.user,
            offered: offered.digest(),
            link: offered.service.map(|(service, alias)| Link { network, service, alias }),
            secret_outputs: offer.secret_names().filter(|name| offered.outputs.contains_key(*name)).cloned().collect(),
            outputs: conceal(offered.outputs),
            env: conceal(offered.env.into_iter().map(|(name, value)| (format!("{prefix}{name}"), value)).collect()),
            params: BTreeMap::new(),
        })
    }

    fn provider<'r>(&self, app: &App, plug: &str, reference: &'r Reference) -> Result<(Offer<'_>, Option<&'r str>)> {
        let tenant = &app.address.scope.tenant;
        let chosen = if let Reference::App { socket, .. } = reference { socket.as_deref() } else { None };
        let party = reference.party(&app.address.scope).expect("a provider was chosen for each `auto` and `dedicated`");
        if party == Party::App(app.address.clone()) {
            let error = Diagnostic::error(Code::SettingInvalid, format!("the plug `{plug}` leads to its own app"));
            return Err(error.detail("An app's services already reach each other by name.").into());
        }
        // A released provider serves those it has, and takes no one new.
        let is_known = |offer: &Offer| app.open_logins().any(|login| login.holding.provider_id == offer.id());
        let is_live = matches!(self.records.standing(&party), Some((_, Phase::Live)));
        let offer = Offer::find(self.records, &party).filter(|offer| is_live || is_known(offer));
        let offer = offer.ok_or_else(|| self.missing(app, &party))?;
        if let Offer::App(provider, revision) = offer
            && provider.address.scope.tenant != *tenant
            && !revision.spec.settings.shared_with.contains(tenant)
            && !is_known(&offer)
        {
            let error = Diagnostic::error(Code::ProviderForeign, format!("`{party}` belongs to another tenant"));
            return Err(error.detail(format!("Its `shared_with` must list \"{tenant}\".")).into());
        }
        if let Offer::App(App { provision: Some(Provision { edge: Some((owner, own_plug)), .. }), .. }, _) = offer
            && (owner, &**own_plug) != (&app.address.to_string(), plug)
        {
            let summary = format!("`{party}` was provisioned for the plug `{own_plug}` of `{owner}` alone");
            let advice = "It keeps no consumers apart. To share a provider, declare it as an app.";
            return Err(Diagnostic::error(Code::ProviderForeign, summary).detail(advice).into());
        }
        Ok((offer, chosen))
    }

    fn missing(&self, app: &App, party: &Party) -> Diagnostic {
        let scope = &app.address.scope;
        let offers = |other: &&std::sync::Arc<App>| {
            other.address.scope.tenant == scope.tenant && other.serving().is_some_and(|r| !r.shape.sockets.is_empty())
        };
        let providers = list(self.records.apps.values().filter(offers).map(|other| other.address.relative_to(scope)));
        let summary = format!("`{party}`, which `{}` is wired to, is not deployed on this target", app.address);
        Diagnostic::error(Code::ProviderMissing, summary).detail(format!(
            "Deploy or restore it first. Within one configuration, its `ref` sees to that. Apps with sockets here: \
             {providers}."
        ))
    }

    /// The login that the plug has at this provider, unless `rotate` asks for a new one.
    fn login(&self, app: &mut App, holding: Holding) -> Login {
        let rotation = self.spec.settings.rotate.get(&holding.plug);
        let applied = app.applied.as_ref().and_then(|revision| revision.edges.get(&holding.plug));
        // A login from a backup keeps its user and password at whichever provider now has that name.
        for login in app.logins.iter_mut().filter(|login| login.holding.provider_id.is_empty()) {
            if (&login.holding.plug, &login.holding.provider) == (&holding.plug, &holding.provider) {
                login.holding = holding.clone();
            }
        }
        let fits = |login: &&mut Login| {
            let usable = login.state != LoginState::Retired { keep: false } && !app.renewing.contains(&login.user);
            usable && login.holding == holding && (rotation.is_none() || rotation == login.rotation.as_ref())
        };
        let is_applied = |login: &&mut Login| applied.is_some_and(|edge| edge.user == login.user);
        if let Some(login) = app.logins.iter_mut().filter(fits).max_by_key(is_applied) {
            if !matches!(login.state, LoginState::Granted(_)) {
                login.state = LoginState::Intended;
            }
            return login.clone();
        }
        let login = Login {
            // 32 characters at most, which is all that MySQL takes.
            user: format!("{}u{}", holding.name, self.entropy.derive(&("user", &holding.plug), 7)),
            password: Secret::new(self.entropy.derive(&("password", &holding.plug), 40)),
            rotation: rotation.cloned(),
            state: LoginState::Intended,
            holding,
        };
        app.logins.push(login.clone());
        login
    }

    /// Applies the plug file's `env` and `params`.
    fn refine(&self, name: &str, edge: &mut Edge, context: &Context) -> Result<()> {
        let socket = Offer::find(self.records, &edge.provider).and_then(|offer| offer.socket(&edge.socket));
        let accepted = socket.and_then(|socket| socket.params.as_ref());
        if accepted.is_some_and(|accepted| accepted.iter().any(|param| param == APP_URLS)) {
            edge.params.insert(APP_URLS.into(), self.urls.values().cloned().collect());
        }
        let Some(plug) = self.wiring.plugs.get(name) else { return Ok(()) };
        let context = context.with(&edge.outputs);
        if let Some(env) = &plug.env {
            edge.env = conceal(render_env(env, &context)?);
        }
        for (param, templates) in &plug.params {
            if let Some(accepted) = accepted.filter(|accepted| !accepted.contains(param)) {
                let error =
                    Diagnostic::error(Code::WiringInvalid, format!("`{}` has no param `{param}`", edge.provider));
                return Err(error.detail(format!("Its params: {}.", list(accepted))).at(&plug.place).into());
            }
            let values = templates.iter().map(|template| template.render(&context)).collect::<Result<_>>()?;
            edge.params.insert(param.clone(), values);
        }
        Ok(())
    }
}

/// The names that the plug's socket must answer to: its need's capability, and what its plug file asks for.
pub fn wanted_names<'a>(spec: &'a Spec, wiring: &'a Wiring, plug: &str) -> Vec<&'a str> {
    let capability = spec.need(plug).map(|need| &*need.capability);
    let socket =
        wiring.plugs.get(plug).map(|file| &*file.socket).filter(|socket| capability.is_none() || *socket != plug);
    capability.into_iter().chain(socket.filter(|socket| Some(*socket) != capability)).collect()
}

/// Letters and digits alone, so that it is a valid database, bucket and vhost name without quoting.
pub(crate) fn holding_name(app: &App, plug: &str) -> String {
    let readable = format!("{}{plug}", app.address.name).to_lowercase().replace(['-', '_', '.'], "");
    let readable = readable.trim_start_matches(|first: char| first.is_ascii_digit());
    format!("{:.12}{}", if readable.is_empty() { "app" } else { readable }, digest::short(&(&app.id, plug), 12))
}

pub(crate) fn conceal(values: Texts) -> Secrets {
    values.into_iter().map(|(name, value)| (name, Secret::new(value))).collect()
}

/// Whether the edge's login was granted as the provider would grant it now.
pub fn is_granted(app: &App, edge: &Edge, offer: Offer) -> bool {
    app.login(&edge.user).is_some_and(|login| login.state == LoginState::Granted(offer.grant_digest(edge)))
}

/// Whether a change of the provider has left the consumer something to follow.
pub fn is_behind(app: &App, edge: &Edge, records: &Records) -> bool {
    let is_unnoted = || app.login(&edge.user).is_some_and(|login| !app.holdings.contains(&login.holding));
    let asks_more = |offer: Offer| !is_granted(app, edge, offer) || offer.holds_data(&edge.socket) && is_unnoted();
    is_stale(app, edge, records) || Offer::find(records, &edge.provider).is_some_and(asks_more)
}

/// Whether the provider would hand over something else now.
pub fn is_stale(app: &App, edge: &Edge, records: &Records) -> bool {
    let (Some(offer), Some(login)) = (Offer::find(records, &edge.provider), app.login(&edge.user)) else { return true };
    (offer.id(), offer.location()) != (&edge.provider_id, login.holding.endpoint.clone())
        || offer.offered(login).map_or(true, |offered| offered.digest() != edge.offered)
}
