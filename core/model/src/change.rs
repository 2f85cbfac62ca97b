//! Who may change what: from a stored app and a declared change to the next spec.

use crate::backup::Restore;
use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::gateway::RouteTls;
use crate::identity::Party;
use crate::needs::Provision;
use crate::operation::Operation;
use crate::record::{App, Guest, Phase, Secrets, Settings, SourceId, Spec, Title, Verb};
use crate::rows::{Hosts, Integrations, Kind, Rows, Table, Token, Tokens};
use crate::text::list;

/// By what right a resource acts.
#[derive(Clone, Debug)]
pub enum Claim {
    /// It has no state yet. On success it holds this new title.
    Create(Title),
    /// It holds this title from an earlier create or import.
    Hold(Title),
}

impl Claim {
    pub fn title(&self) -> &Title {
        let (Self::Create(title) | Self::Hold(title)) = self;
        title
    }

    /// Judges the claim on something that is live under the title `held`. `same` says that it declares the same.
    pub fn judge(&self, party: &Party, held: &Title, same: bool) -> Result<()> {
        match self {
            Self::Hold(title) if title.token == held.token => Ok(()),
            Self::Hold(_) => Err(taken_over(party, held).into()),
            Self::Create(title) if same || is_same_owner(title, held) => Ok(()),
            Self::Create(_) => {
                let advice = format!(
                    "It belongs to {}. If it is yours, import it with the id \"{party}\", or give both configurations \
                     the same `owner`. Otherwise choose another name.",
                    describe(held)
                );
                let summary = format!("`{party}` already exists on the target with other settings");
                Err(Diagnostic::error(Code::AppExists, summary).detail(advice).on(&["name"]).into())
            }
        }
    }
}

fn is_same_owner(a: &Title, b: &Title) -> bool {
    a.owner.is_some() && a.owner == b.owner
}

fn describe(title: &Title) -> String {
    let owner = title.owner.as_ref().map_or("no `owner`".into(), |owner| format!("the owner {owner:?}"));
    format!("a resource with {owner} and the `owner_token` {}", title.token)
}

pub fn taken_over(party: &Party, held: &Title) -> Diagnostic {
    Diagnostic::error(Code::TokenStale, format!("`{party}` was taken over by another resource")).detail(format!(
        "It now belongs to {}. To have it back, remove it from this state and import it.",
        describe(held)
    ))
}

/// What an app's own resource declares.
#[derive(Clone, Debug, Default)]
pub struct Declaration {
    pub source: SourceId,
    pub tokens: Tokens,
    pub secrets: Secrets,
    pub settings: Settings,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "there is one for each call")]
pub enum Change {
    Own {
        claim: Claim,
        declaration: Declaration,
    },
    /// Rows from another resource.
    Guest {
        claim: Claim,
        tokens: Tokens,
        tls: RouteTls,
    },
    /// Runs a catalogue entry for its consumers. Without a source it runs as it last did.
    Provision {
        provision: Provision,
        source: Option<SourceId>,
        ephemeral: bool,
    },
    /// An operator's order. It needs no title, and what it changes shows as drift.
    Operate(Operation),
    /// Nothing new is declared: mend drift and follow the providers.
    Repair,
}

impl Change {
    /// Whether it says what the app itself is.
    pub fn declares(&self) -> bool {
        matches!(self, Self::Own { .. } | Self::Provision { .. } | Self::Operate(_))
    }

    /// Whether it brings an app that is not live to life.
    pub fn revives(&self) -> bool {
        match self {
            Self::Operate(operation) => operation.title().is_some(),
            _ => self.declares(),
        }
    }

    /// The title under which it makes an app where there is none.
    pub fn founds(&self) -> Option<&Title> {
        match self {
            Self::Own { claim: Claim::Create(title), .. } => Some(title),
            Self::Operate(operation) => operation.title(),
            _ => None,
        }
    }

    /// The secrets that it brings, which no record may hold yet.
    pub fn secrets(&self) -> Secrets {
        match self {
            Self::Own { declaration, .. } => declaration.secrets.clone(),
            Self::Operate(Operation::Edit(edit)) => edit.supplied(),
            _ => Secrets::new(),
        }
    }

    pub fn restore(&self) -> Option<&Restore> {
        if let Self::Operate(Operation::Restore(restore)) = self { Some(restore) } else { None }
    }

    /// Refuses what must not touch the app as it stands.
    pub fn admit(&self, app: &App) -> Result<()> {
        if app.restoring && self.restore().is_none_or(|restore| !restore.mends(app)) {
            let error = Diagnostic::error(Code::AppUnfinished, format!("a restore of `{}` was cut short", app.address));
            let advice = format!("It stays down until `plugwire restore` has loaded {}.", list(&app.torn));
            return Err(error.detail(advice).into());
        }
        if matches!(self, Self::Operate(_)) { Ok(()) } else { app.check_not_held() }
    }

    /// What `history` calls it.
    pub fn verb(&self, before: Option<&App>) -> Verb {
        match self {
            Self::Operate(Operation::Restore(_)) => Verb::Restore,
            Self::Operate(Operation::Rollback { .. }) => Verb::Rollback,
            Self::Operate(Operation::Rotate(_)) => Verb::Rotate,
            _ if before.and_then(App::serving).is_none() => Verb::Create,
            Self::Repair => Verb::Repair,
            _ => Verb::Update,
        }
    }

    pub fn tokens(&self) -> Option<&Tokens> {
        match self {
            Self::Own { declaration: Declaration { tokens, .. }, .. } | Self::Guest { tokens, .. } => Some(tokens),
            Self::Provision { .. } | Self::Operate(_) | Self::Repair => None,
        }
    }

    /// Marks the record as this change's, before it is carried out.
    pub fn take_charge(&self, app: &mut App) {
        if self.revives() && app.phase != Phase::Live {
            // An empty token means that nobody is known to hold it.
            (app.phase, app.title.token) = (Phase::Live, String::new());
            app.yielded.clear();
        }
        match self {
            Self::Own { .. } => app.provision = None,
            Self::Provision { provision, .. } => {
                (app.provision, app.title.token) = (Some(provision.clone()), "provisioned".into())
            }
            Self::Operate(operation) => operation.take_charge(app),
            Self::Guest { .. } | Self::Repair => {}
        }
    }

    /// Gives the app its holder, once the change has been made.
    pub fn entitle(&self, app: &mut App) {
        match (self, self.founds()) {
            (Self::Own { claim, .. }, _) => app.title = claim.title().clone(),
            (_, Some(title)) if app.title.token.is_empty() => app.title = title.clone(),
            _ => {}
        }
    }

    /// Whether it only takes a guest's rows away, which must succeed whatever becomes of the app.
    pub fn is_withdrawal(&self) -> bool {
        let Self::Guest { tokens, .. } = self else { return false };
        !has_add(&tokens.integrations) && !has_add(&tokens.hosts)
    }

    /// The next spec, and the merge's warnings.
    pub fn apply(&self, app: &App, strict: bool) -> Result<(Spec, Diagnostics)> {
        let stored = app.spec().cloned().unwrap_or_default();
        match self {
            Self::Own { claim, declaration } => declare(app, stored, claim, declaration, strict),
            Self::Guest { claim, tokens, tls } => add_guest(
                app,
                stored,
                claim,
                Guest { title: claim.title().clone(), rows: Rows::default(), tls: tls.clone() },
                tokens,
                strict,
            ),
            Self::Provision { provision, .. } if app.spec().is_some() && app.provision.as_ref() != Some(provision) => {
                Err(Diagnostic::error(
                    Code::NeedForeign,
                    format!("`{}` exists, and Plugwire did not provision it", app.address),
                )
                .into())
            }
            Self::Provision { source, ephemeral, .. } => {
                let mut spec = stored.clone();
                if let Some(source) = source {
                    let images = stored.source.images.clone().into_iter().chain(source.images.clone()).collect();
                    spec.source = SourceId { images, ..pinned(source, &stored.source) };
                }
                // It lasts from the moment that one lasting app has used it.
                let is_unused = app.spec().is_none() && app.pending.is_none() && app.volumes.is_empty();
                spec.settings.ephemeral = *ephemeral && (is_unused || app.ephemeral);
                Ok((spec, Diagnostics::default()))
            }
            Self::Operate(operation) => {
                let (spec, warnings) = operation.apply(app, strict)?;
                check_guests(app, &spec).map(|()| (spec, warnings))
            }
            Self::Repair => Ok((stored, Diagnostics::default())),
        }
    }
}

/// A built-in stays as it was first deployed, whatever this version of Plugwire has under its name.
pub(crate) fn pinned(new: &SourceId, stored: &SourceId) -> SourceId {
    let is_same_builtin = new.builtin.is_some() && new.digest == stored.digest;
    SourceId { images: new.images.clone(), ..if is_same_builtin { stored } else { new }.clone() }
}

fn has_add<K: Kind>(tokens: &[Token<K>]) -> bool {
    tokens.iter().any(|token| matches!(token, Token::Add(..)))
}

fn declare(app: &App, stored: Spec, claim: &Claim, new: &Declaration, strict: bool) -> Result<(Spec, Diagnostics)> {
    let base = if matches!(claim, Claim::Create(_)) { &Rows::default() } else { &stored.rows };
    let (rows, warnings) = base.merge(&new.tokens, strict)?.into_parts();
    let source = pinned(&new.source, &stored.source);
    let (secrets, settings) = (new.secrets.clone(), new.settings.clone());
    let spec = Spec { source, rows, guests: stored.guests.clone(), secrets, settings };

    // An empty token marks a recovered record, whose holder is not known.
    let is_held = app.is_live() || matches!(claim, Claim::Hold(_));
    if is_held && !app.title.token.is_empty() {
        claim.judge(&Party::App(app.address.clone()), &app.title, spec.same_own_part(&stored))?;
    }
    check_guests(app, &spec).map(|()| (spec, warnings))
}

fn check_guests(app: &App, spec: &Spec) -> Result<()> {
    let mut errors = Diagnostics::default();
    for guest in &spec.guests {
        let holder = guest_name(guest);
        errors.extend(overlap::<Integrations>(app, &spec.rows.integrations, &guest.rows.integrations, OWN, &holder));
        errors.extend(overlap::<Hosts>(app, &spec.rows.hosts, &guest.rows.hosts, OWN, &holder));
    }
    errors.finish().map(drop)
}

const OWN: &str = "the app's own `plugwire_app` resource";

fn guest_name(guest: &Guest) -> String {
    let kind = if guest.rows.hosts.is_empty() { "plugwire_integrations" } else { "plugwire_deployment_host" };
    format!("a `{kind}`, {}", describe(&guest.title))
}

fn add_guest(
    app: &App,
    mut spec: Spec,
    claim: &Claim,
    mut guest: Guest,
    tokens: &Tokens,
    strict: bool,
) -> Result<(Spec, Diagnostics)> {
    let position = spec.guests.iter().position(|stored| stored.title.token == guest.title.token);
    let stored = position.map(|position| spec.guests.remove(position).rows).unwrap_or_default();

    // Removing a row that has passed to another resource is no replay, so strict mode has no say in it.
    let mut warnings = Diagnostics::default();
    let mut tokens = tokens.clone();
    let others = Spec { settings: Settings::default(), source: SourceId::default(), ..spec.clone() }.all_rows();
    drop_passed_on(app, &mut tokens.integrations, &others.integrations, &mut warnings);
    drop_passed_on(app, &mut tokens.hosts, &others.hosts, &mut warnings);
    let (rows, merge_warnings) = stored.merge(&tokens, strict)?.into_parts();
    warnings.extend(merge_warnings);
    guest.rows = rows;

    let mut errors = Diagnostics::default();
    let claimant = "this resource";
    errors.extend(overlap::<Integrations>(app, &guest.rows.integrations, &spec.rows.integrations, claimant, OWN));
    errors.extend(overlap::<Hosts>(app, &guest.rows.hosts, &spec.rows.hosts, claimant, OWN));
    for other in &mut spec.guests {
        let holder = guest_name(other);
        if matches!(claim, Claim::Create(_)) {
            let (mine, same_tls) = (is_same_owner(&guest.title, &other.title), guest.tls == other.tls);
            other.rows.integrations.retain(|k, v| !guest.rows.integrations.get(k).is_some_and(|new| mine || new == v));
            other.rows.hosts.retain(|k, v| !guest.rows.hosts.get(k).is_some_and(|new| mine || new == v && same_tls));
        }
        errors.extend(overlap::<Integrations>(
            app,
            &guest.rows.integrations,
            &other.rows.integrations,
            claimant,
            &holder,
        ));
        errors.extend(overlap::<Hosts>(app, &guest.rows.hosts, &other.rows.hosts, claimant, &holder));
    }
    spec.guests.insert(position.unwrap_or(spec.guests.len()), guest);
    spec.guests.retain(|guest| guest.rows != Rows::default());
    errors.finish().map(|_| (spec, warnings))
}

fn drop_passed_on<K: Kind>(app: &App, tokens: &mut Vec<Token<K>>, others: &Table<K>, warnings: &mut Diagnostics) {
    tokens.retain(|token| {
        let passed_on = matches!(token, Token::Remove { .. }) && others.contains_key(&token.keys()[0]);
        if passed_on {
            let summary =
                format!("`{}` of `{}` stays: another resource has taken it over", token.keys()[0], app.address);
            warnings.push(Diagnostic::warning(Code::TokenStale, summary));
        }
        !passed_on
    });
}

fn overlap<K: Kind>(app: &App, wanted: &Table<K>, held: &Table<K>, claimant: &str, holder: &str) -> Diagnostics {
    let claimed = |key: &K::Key| {
        Diagnostic::error(
            Code::RowClaimed,
            format!("two resources declare `{key}` in `{}` of `{}`", K::MAP, app.address),
        )
        .detail(format!("One is {claimant}. The other is {holder}. Remove it from one of them, or import it."))
        .on(&[K::MAP, &key.to_string()])
    };
    Diagnostics(wanted.keys().filter(|key| held.contains_key(key)).map(claimed).collect())
}
